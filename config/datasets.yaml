# Every data set that the workflow knows. docs/data.md explains the keys. Columns count from 0.
datasets:
  cancer:
    credit: W. Wolberg, University of Wisconsin Hospitals, Madison
    doi: 10.24432/C5HP4Z
    licence: CC BY 4.0
    zip: 15/breast+cancer+wisconsin+original.zip
    separator: comma
    columns: 11
    label: 10
    classes: 2
    drop: [0]
    train:
      - path: breast-cancer-wisconsin/breast-cancer-wisconsin.data
        rows: 699
        sha256: 402c585309c399237740f635ef9919dc512cca12cbeb20de5e563a4593f22b64

  sonar:
    credit: T. Sejnowski, R. Gorman
    doi: 10.24432/C5T01Q
    licence: CC BY 4.0
    zip: 151/connectionist+bench+sonar+mines+vs+rocks.zip
    separator: comma
    columns: 61
    label: 60
    classes: 2
    train:
      - path: undocumented/connectionist-bench/sonar/sonar.all-data
        rows: 208
        sha256: e90434cdbf00fcf93ffa911fe447ae25606979658e60f1d32e155c3b5240234d

  vowel:
    credit: D. Deterding, M. Niranjan, T. Robinson
    doi: 10.24432/C58P4S
    licence: CC BY 4.0
    zip: 152/connectionist+bench+vowel+recognition+deterding+data.zip
    separator: blanks
    columns: 14
    label: 13
    classes: 11
    drop: [0, 1, 2]
    train:
      - path: undocumented/connectionist-bench/vowel/vowel-context.data
        rows: 990
        sha256: 1e5c40bdd0b6705c75586eb23f5d9c3078e9588f48bc5c2c98da219fe83fff29

  diabetes:
    credit: National Institute of Diabetes and Digestive and Kidney Diseases; V. Sigillito
    licence: Withdrawn by UCI and fetched from OpenML (data set 37); do not redistribute
    separator: comma
    columns: 9
    label: 8
    classes: 2
    skip_lines: 95
    train:
      - path: openml/37/diabetes.arff
        url: https://openml.org/data/v1/download/37/diabetes.arff
        rows: 768
        sha256: 4eddd5b2b64679e8888348e306520a393d6a28e1ddc9643cfb76fc5d912d6d40

  ecoli:
    credit: K. Nakai
    doi: 10.24432/C5388M
    licence: CC BY 4.0
    zip: 39/ecoli.zip
    separator: blanks
    columns: 9
    label: 8
    classes: 8
    drop: [0]
    train:
      - path: ecoli/ecoli.data
        rows: 336
        sha256: 008bd8fbb1d8b34040c3c8c4e987cac2a7ebf116e008b140cc6441be5261ba1d

  german:
    credit: H. Hofmann
    doi: 10.24432/C5NC77
    licence: CC BY 4.0
    zip: 144/statlog+german+credit+data.zip
    separator: blanks
    columns: 21
    label: 20
    classes: 2
    train:
      - path: statlog/german/german.data
        rows: 1000
        sha256: b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871

  glass:
    credit: B. German
    doi: 10.24432/C5WW2P
    licence: CC BY 4.0
    zip: 42/glass+identification.zip
    separator: comma
    columns: 11
    label: 10
    classes: 6
    drop: [0]  # the row number, which gives the class away
    train:
      - path: glass/glass.data
        rows: 214
        sha256: dd67373f4baf2807345df02cbfef2093d342e61ad0d82a4fb79af43ef8ce449d

  ionosphere:
    credit: V. Sigillito, S. Wing, L. Hutton, K. Baker
    doi: 10.24432/C5W01B
    licence: CC BY 4.0
    zip: 52/ionosphere.zip
    separator: comma
    columns: 35
    label: 34
    classes: 2
    train:
      - path: ionosphere/ionosphere.data
        rows: 351
        sha256: 46d52186b84e20be52918adb93e8fb9926b34795ff7504c24350ae0616a04bbd

  letter-recognition:
    credit: D. Slate
    doi: 10.24432/C5ZP40
    licence: CC BY 4.0
    zip: 59/letter+recognition.zip
    separator: comma
    columns: 17
    label: 0
    classes: 26
    train:
      - path: letter-recognition/letter-recognition.data
        rows: 20000
        sha256: 2b89f3602cf768d3c8355267d2f13f2417809e101fc2b5ceee10db19a60de6e2

  satimage:
    credit: A. Srinivasan
    doi: 10.24432/C55887
    licence: CC BY 4.0
    zip: 146/statlog+landsat+satellite.zip
    separator: blanks
    columns: 37
    label: 36
    classes: 6
    train:
      - path: statlog/satimage/sat.trn
        rows: 4435
        sha256: e896dc88a960fa2404160fc4c3cb3dc53fcf4afd80ba920bf2d261bd42d12613
    test:
      - path: statlog/satimage/sat.tst
        rows: 2000
        sha256: 4b9167b8a92baafafed7c8809aef86d0683a5e685c19d98d119fa6974f0f2479

  image:
    credit: Vision Group, University of Massachusetts
    doi: 10.24432/C5P01G
    licence: CC BY 4.0
    zip: 147/statlog+image+segmentation.zip
    separator: blanks
    columns: 20
    label: 19
    classes: 7
    train:
      - path: statlog/segment/segment.dat
        rows: 2310
        sha256: d8985260e6e47056da89a4e4124c82ee88fd6072e0db139484c50ff4b390cd82
        # No outside source confirms those bytes, so the file is checked by its numbers.
        values_sha256: be621de0f8519ac03d11d625e8cf1ea7001782ca53ae9062fbbec4a7182becbf

  vehicle:
    credit: P. Mowforth, B. Shepherd; Turing Institute, Glasgow
    doi: 10.24432/C5HG6N
    licence: CC BY 4.0
    zip: 149/statlog+vehicle+silhouettes.zip
    separator: blanks
    columns: 19
    label: 18
    classes: 4
    train:
      - path: statlog/vehicle/xaa.dat
        rows: 94
        sha256: 091ec73ae54031aea8432d00caaef101a445eae13196039db9079b0eac13331d
      - path: statlog/vehicle/xab.dat
        rows: 94
        sha256: 3fbc55ac03592425521df18d59ba2ed7ddca626b22f84f5fc3253ebda6b82145
      - path: statlog/vehicle/xac.dat
        rows: 94
        sha256: 43536f3aadb2a285fa2ba6e13dacc7013c2298fbd728f011e88669bb44856b8d
      - path: statlog/vehicle/xad.dat
        rows: 94
        sha256: 371b0de9ba3564d8220d8ad17c5f2f886bafebd2c486de1b0273ceb0c24d3035
      - path: statlog/vehicle/xae.dat
        rows: 94
        sha256: 503f9c87feb46dfaab6e3c4275e121640a39c0b30b29f120e679ce8e3fbc7be2
      - path: statlog/vehicle/xaf.dat
        rows: 94
        sha256: 460e14ec4746a1464d7a03671e09310695c348d6831452cb53172734a6a70531
      - path: statlog/vehicle/xag.dat
        rows: 94
        sha256: c279f285c353beaa661168e68feeac726cd446f076f717662635267d89006601
      - path: statlog/vehicle/xah.dat
        rows: 94
        sha256: 467735394d1a058e15da81d51fd8e1147d425e7f53392ac6b8e730a34a02049e
      - path: statlog/vehicle/xai.dat
        rows: 94
        sha256: feba2f3aad6db050bc7acbd224cd4e0d32846865ab5cfc53cc59baea2e1ff484

  voting-records:
    credit: J. Schlimmer
    doi: 10.24432/C5C01P
    licence: CC BY 4.0
    zip: 105/congressional+voting+records.zip
    separator: comma
    columns: 17
    label: 0
    classes: 2
    train:
      - path: voting-records/house-votes-84.data
        rows: 435
        sha256: c87c14110a5ba91d4a1e313ec7392824458152bf071fa5f5452340488337936e

  car:
    credit: M. Bohanec
    doi: 10.24432/C5JP48
    licence: CC BY 4.0
    zip: 19/car+evaluation.zip
    separator: comma
    columns: 7
    label: 6
    classes: 4
    categorical:
      - {columns: [0, 1], order: [low, med, high, vhigh]}
      - {columns: [2], order: ["2", "3", "4", 5more]}
      - {columns: [3], order: ["2", "4", more]}
      - {columns: [4], order: [small, med, big]}
      - {columns: [5], order: [low, med, high]}
    train:
      - path: car/car.data
        rows: 1728
        sha256: b703a9ac69f11e64ce8c223c0a40de4d2e9d769f7fb20be5f8f2e8a619893d83

  poker:
    credit: R. Cattral, F. Oppacher
    doi: 10.24432/C5KW38
    licence: CC BY 4.0
    zip: 158/poker+hand.zip
    separator: comma
    columns: 11
    label: 10
    classes: 10
    categorical:
      - {columns: [0, 2, 4, 6, 8], order: ["1", "2", "3", "4"]}
    train:
      - path: poker/poker-hand-training-true.data
        rows: 25010
        sha256: 37becdf87d5f8cbf2b91d6471e965a25b86cb4a6d878c0f94a4025969fca464f
    test:
      - path: poker/poker-hand-testing.data
        rows: 1000000
        sha256: 3cd75958e19dd321ed5ca3f7f154c0f6aad544aab9f37731ac545b5f66b232c7

  cylinder-bands:
    credit: B. Evans
    doi: 10.24432/C50C7B
    licence: CC BY 4.0
    zip: 32/cylinder+bands.zip
    separator: comma
    columns: 40
    label: 39
    classes: 2
    fold_case: true
    drop: []  # columns 0 to 3 identify the job, but the paper's 39 features include them
    categorical:
      - {columns: [0, 1, 2, 3]}
    train:
      - path: cylinder-bands/bands.data
        rows: 540
        sha256: 31b4bd7f6cbca567e06199ae8bbe085c00d64657fcb2daad0c214cb4d08076f7

  yeast:
    credit: K. Nakai
    doi: 10.24432/C5KG68
    licence: CC BY 4.0
    zip: 110/yeast.zip
    separator: blanks
    columns: 10
    label: 9
    classes: 10
    drop: [0]
    train:
      - path: yeast/yeast.data
        rows: 1484
        sha256: 7cf61776fc04f527f93bf57a327b863893a1225d82df02d457e8950173218258

  magic:
    credit: R. Bock
    doi: 10.24432/C52C8B
    licence: CC BY 4.0
    zip: 159/magic+gamma+telescope.zip
    separator: comma
    columns: 11
    label: 10
    classes: 2
    train:
      - path: magic/magic04.data
        rows: 19020
        sha256: e9314b7ebd4b4b59a3b3d65f7316663963777b16a46786877651dbbaa640b36a

  king-rook-vs-king:
    credit: M. Bain, A. van Hoff
    doi: 10.24432/C57W2S
    licence: CC BY 4.0
    zip: 23/chess+king+rook+vs+king.zip
    separator: comma
    columns: 7
    label: 6
    classes: 18
    train:
      - path: chess/king-rook-vs-king/krkopt.data
        rows: 28056
        sha256: 497b61d20d3d9e2ce310f9f4d2ca92dbdb0691d9e449d983ec6f7baf387dc7a9

  connect-4:
    credit: J. Tromp
    doi: 10.24432/C59P43
    licence: CC BY 4.0
    zip: 26/connect+4.zip
    separator: comma
    columns: 43
    label: 42
    classes: 3
    train:
      - path: connect-4/connect-4.data.Z
        rows: 67557
        sha256: 14c886b817783ac9b642f42ec78a2e67f727a3d41c94913af8954d454eee2367

  splice-junction-gene:
    credit: G. Towell, M. Noordewier, J. Shavlik
    doi: 10.24432/C5M888
    licence: CC BY 4.0
    zip: 69/molecular+biology+splice+junction+gene+sequences.zip
    separator: comma
    columns: 62
    label: 0
    classes: 3
    spell_out_last: true
    drop: [1]
    train:
      - path: molecular-biology/splice-junction-gene-sequences/splice.data
        rows: 3190
        sha256: ebbae10c85d3c285e2a2489a37e42bc2ee8d91d15005e391a9962fa3389a114f

  # The UCI sets that scikit-learn ships, which need no download.
  iris:
    credit: R. A. Fisher
    doi: 10.24432/C56C76
    licence: CC BY 4.0
    sklearn: load_iris

  wine:
    credit: S. Aeberhard, M. Forina
    doi: 10.24432/C5PC7J
    licence: CC BY 4.0
    sklearn: load_wine

  wdbc:
    credit: W. Wolberg, O. Mangasarian, W. N. Street
    doi: 10.24432/C5DW2B
    licence: CC BY 4.0
    sklearn: load_breast_cancer

  digits:
    credit: E. Alpaydin, C. Kaynak
    doi: 10.24432/C50P49
    licence: CC BY 4.0
    sklearn: load_digits
