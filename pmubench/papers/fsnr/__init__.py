"""Khattak and Choudhry (2025): the printed tables, and the claims that are measured against them."""
