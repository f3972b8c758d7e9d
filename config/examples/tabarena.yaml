# The tasks of TabArena v0.1, on their official splits. It needs the `openml` extra.
#   apm run tabarena --configfile config/examples/tabarena.yaml
# NOT RUN AGAINST THE LIVE SERVER: the OpenML code was tested against a local copy of one task.
studies:
  tabarena:
    datasets: [{openml_suite: tabarena-v0.1}] # Regression has a report of its own.
    methods: [forest, boosting, market, auto-market]
    baselines: [forest, boosting]
    splits: {kind: supplied, repeats: 10, large_repeats: 3, large_rows: 2500} # its protocol
    metrics: [roc_auc, log_loss, rmse]
