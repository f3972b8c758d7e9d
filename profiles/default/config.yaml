# This overrides any other profile key by key, so it holds no cores, executor or resources.
keep-going: true # one failed job leaves the others to finish
rerun-incomplete: true # a killed run resumes
nolock: true # the Snakefile takes a lock of its own, which a kill releases
scheduler: greedy # the default solves an integer program each time that a job ends
