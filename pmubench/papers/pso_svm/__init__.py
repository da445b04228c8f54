"""PRBS reflectometry and PSO-SVM fault classification, after Cho and Hoang (2017)."""
