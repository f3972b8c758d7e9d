# Default, tuned and ensembled results on 20 public tables. docs/tuning.md has the results.
#   apm run tuning --configfile config/examples/tuning.yaml
# It needs the `lightgbm` extra, and the tables in tables/. docs/comparison.md describes them.
studies:
  tuning:
    methods:
      [forest, lightgbm, linear, mlp, auto-market,
       forest-tuned, lightgbm-tuned, linear-tuned, mlp-tuned,
       forest-ensembled, lightgbm-ensembled, linear-ensembled, mlp-ensembled,
       all-log-market, all-market, all-greedy, all-mean, all-vote]
    baselines: [lightgbm, all-greedy]
    splits: {kind: k-fold, folds: 3}
    max_train_rows: 2000 # so that it runs on a laptop
    metrics: [log_loss, roc_auc]
    datasets:
      - {file: tables/adult.parquet, target: income >50K, credit: 'Becker and Kohavi, UCI 2'}
      - {file: tables/bank-marketing.parquet, target: deposit, credit: 'Moro, Rita and Cortez, UCI 222'}
      - {file: tables/benefits.parquet, target: ui, credit: McCall; R package Ecdat}
      - {file: tables/blood.parquet, target: Class, credit: 'Yeh, UCI 176'}
      - {file: tables/caravan.parquet, target: Purchase, credit: van der Putten and van Someren; R package ISLR}
      - {file: tables/card-default.parquet, target: default, credit: 'Yeh, UCI 350'}
      - {file: tables/cardiotocography.parquet, target: NSP, credit: 'Campos and Bernardes, UCI 193'}
      - {file: tables/cells.parquet, target: class, credit: Hill and others; R package modeldata}
      - {file: tables/coupon.parquet, target: Y, credit: 'Wang and others, UCI 603; a copy with some values respelt'}
      - {file: tables/diamonds.parquet, target: cut, credit: R package ggplot2}
      - {file: tables/flight-delays.parquet, target: late, credit: US Bureau of Transportation Statistics; R package nycflights13}
      - {file: tables/grants.parquet, target: class, credit: University of Melbourne; R package modeldata}
      - {file: tables/grid-stability.parquet, target: stabf, credit: 'Arzamasov, UCI 471'}
      - {file: tables/juice.parquet, target: Purchase, credit: 'Stine, Foster and Waterman; R package ISLR'}
      - {file: tables/leaves.parquet, target: species, credit: Lakshika and Talagala; R package modeldata}
      - {file: tables/lecture-ratings.parquet, target: y, credit: ETH Zurich; R package lme4}
      - {file: tables/phone-churn.parquet, target: churn, credit: MLC++; R package modeldata}
      - {file: tables/remote-work.parquet, target: Remote, credit: Stack Overflow survey; R package modeldata}
      - {file: tables/titanic.parquet, target: Survived, credit: 'The passenger list, as Kaggle gives it'}
      - {file: tables/wine-quality.parquet, target: quality, credit: 'Cortez and others, UCI 186'}

methods:
  forest: {estimator: apm.ForestClassifier} # faster than the default, scikit-learn's
  mlp:
    label: MLP
    estimator: sklearn.pipeline.Pipeline
    input: one-hot
    params:
      steps:
        - [impute, {estimator: sklearn.impute.SimpleImputer, params: {keep_empty_features: true}}]
        - [scale, {estimator: sklearn.preprocessing.StandardScaler}]
        - [mlp, {estimator: sklearn.neural_network.MLPClassifier, params: {early_stopping: true}}]

  forest-tuned: {base: forest, label: Random forest (tuned), search: &search {trials: 10}}
  lightgbm-tuned: {base: lightgbm, label: LightGBM (tuned), search: *search}
  linear-tuned: {base: linear, label: Linear model (tuned), search: *search}
  mlp-tuned:
    base: mlp
    label: MLP (tuned)
    search:
      <<: *search
      space:
        mlp__hidden_layer_sizes: [[32], [128], [64, 64]]
        mlp__alpha: {log_uniform: [0.001, 10]}
        mlp__learning_rate_init: {log_uniform: [0.002, 0.03]}

  forest-ensembled: {label: Random forest (ensembled), ensemble: {members: [forest, forest-tuned]}}
  lightgbm-ensembled: {label: LightGBM (ensembled), ensemble: {members: [lightgbm, lightgbm-tuned]}}
  linear-ensembled: {label: Linear model (ensembled), ensemble: {members: [linear, linear-tuned]}}
  mlp-ensembled: {label: MLP (ensembled), ensemble: {members: [mlp, mlp-tuned]}}

  all-log-market:
    label: "All: log-linear market"
    ensemble:
      members: &members
        [forest, lightgbm, linear, mlp, forest-tuned, lightgbm-tuned, linear-tuned, mlp-tuned]
  all-market: {label: "All: constant market", ensemble: {members: *members, combiner: market}}
  all-greedy: {label: "All: greedy selection", ensemble: {members: *members, combiner: greedy}}
  all-mean: {label: "All: mean", ensemble: {members: *members, combiner: mean}}
  all-vote:
    label: "All: log-odds vote"
    ensemble: {members: *members, combiner: vote, weights: log-odds}
