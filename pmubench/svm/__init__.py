"""Support vector machines: arrays in, numbers out. Its modules load numba, so import them late.

Start at `score`, whose `CrossValidation` says which samples scikit-learn's `SVC` would get wrong. A *machine*
is the SVM of two classes in one fold. It decides a *duel* between them, and a sample's *verdict* is whether
its own class wins the most duels. There are two solvers, because there are two kinds of data.

- Where the classes lie apart, few machines matter. `votes` trains one only when a verdict hangs on it, and
  `margins` proves most duels without any. Their solver is `smo`, which follows LIBSVM's; `newton` cuts its
  long solves short.
- Where the classes overlap, nearly all machines matter. `pairs` trains them all with `active_set`, each from
  its weights in the previous call, and `screen` gives every verdict that is clear. `votes` gives the few that
  are left, so the result is the same either way.

`kernel` and `lanes` hold the arithmetic of both. Three searches use the score: `race` for the best of some
candidates, `grid` for C and gamma, and `swarm` for those and a subset at once. `estimator` is the swarm as a
scikit-learn classifier.
"""
