# The 72 tasks of OpenML-CC18, on their official splits. It needs the `openml` extra.
#   apm run cc18 --configfile config/examples/openml-cc18.yaml
# NOT RUN AGAINST THE LIVE SERVER: the OpenML code was tested against a local copy of one task.
studies:
  cc18:
    datasets: [{openml_suite: 99}]
    methods: [forest, boosting, market, auto-market]
    baselines: [forest, boosting]
    metrics: [log_loss, roc_auc, error]
