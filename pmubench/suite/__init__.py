"""The pytest plug-in and its checks: `pytest --pyargs pmubench.suite --pmu-method mine:place`."""
