# The regression markets against CatBoost and a quantile forest, on 14 public tables.
#   apm run regression regression-design regression-held-out --cores 1 --configfile config/examples/regression.yaml
# It needs the `catboost` and `quantile-forest` extras, and the tables in tables/. The larger ones
# are cut to 10,000 random rows. The three studies share their runs, and each one's
# tables/ratios.csv has the errors and the fit times over each baseline's.
studies:
  regression: &protocol
    datasets:
      [ames, deliveries, concrete, wage, computers, food-budget, diamond-prices, birth-weight, exam,
       airfoil, protein, grid-margin, crime, aquatic-toxicity]
    methods: [auto-market, market, forest, catboost, quantile-forest]
    baselines: [catboost, quantile-forest, forest]
    splits: {kind: k-fold, folds: 3}
  regression-design: # the tables on which the markets were designed
    <<: *protocol
    datasets:
      [ames, deliveries, concrete, wage, computers, food-budget, diamond-prices, birth-weight, exam,
       airfoil]
  regression-held-out:
    <<: *protocol
    datasets: [protein, grid-margin, crime, aquatic-toxicity]

datasets:
  ames: {file: tables/ames.parquet, target: Sale_Price, task: regression, credit: 'De Cock; R package modeldata'}
  deliveries: {file: tables/deliveries.parquet, target: time_to_delivery, task: regression, credit: 'R package modeldata'}
  concrete: {file: tables/concrete.parquet, target: compressive_strength, task: regression, credit: 'Yeh, UCI 165'}
  wage: {file: tables/wage.parquet, target: wage, task: regression, credit: 'R package ISLR'}
  computers: {file: tables/computers.parquet, target: price, task: regression, credit: 'Stengos and Zacharias; R package Ecdat'}
  food-budget: {file: tables/food-budget.parquet, target: wfood, task: regression, credit: 'Delgado and Mora; R package Ecdat'}
  diamond-prices: {file: tables/diamond-prices.parquet, target: price, task: regression, credit: 'R package ggplot2'}
  birth-weight: {file: tables/birth-weight.parquet, target: bwt, task: regression, credit: 'Child Health and Development Studies; R package openintro'}
  exam: {file: tables/exam.parquet, target: normexam, task: regression, credit: 'Goldstein and others; R package mlmRev'}
  airfoil: {file: tables/airfoil.parquet, target: x5, task: regression, credit: 'Brooks, Pope and Marcolini, UCI 291'}
  protein: {file: tables/protein.parquet, target: RMSD, task: regression, credit: 'Rana, UCI 265'}
  grid-margin: {file: tables/grid-margin.parquet, target: stab, task: regression, credit: 'Arzamasov, UCI 471'}
  crime: {file: tables/crime.parquet, target: x127, task: regression, credit: 'Redmond, UCI 183'}
  aquatic-toxicity: {file: tables/aquatic-toxicity.parquet, target: x8, task: regression, credit: 'Ballabio and others, UCI 505'}
