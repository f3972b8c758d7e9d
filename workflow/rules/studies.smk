# Every study is planned, scored, reported and checked by the same four steps.
for name in STUDIES:

    rule:
        name:
            f"report_{name}"
        input:
            lambda _, name=name: list_scoring_outputs(name),
        output:
            list_report_files(name),
        log:
            f"logs/{name}/report.log",
        localrule: True
        conda:
            "../../envs/apm.yaml"
        threads: 16
        params:
            root=ROOT,
            captions=STUDIES[name].list_outputs().figure_captions,
        script:
            "../scripts/report_job.py"


checkpoint plan:
    """Read the data sets, find the runs that the store lacks, and partition them into jobs."""
    output:
        JOBS_PATTERN,
    log:
        "logs/{study}/{build}/plan.log",
    # Compute nodes often have no network.
    localrule: True
    conda:
        "../../envs/apm.yaml"
    threads: 16
    params:
        root=ROOT,
        study=make_untracked_param(lambda wildcards: STUDIES[wildcards.study]),
        max_job_count=make_untracked_param(lambda _: get_max_job_count()),
    script:
        "../scripts/plan_job.py"


rule score:
    """Execute some runs on a Dask cluster, and add them to the store."""
    input:
        JOBS_PATTERN,
    output:
        f"{BUILD_PATTERN}/{{job}}.done",
    log:
        "logs/{study}/{build}/score-{job}.log",
    conda:
        "../../envs/apm.yaml"
    threads: count_scoring_threads
    resources:
        mem_mb=scale_by_attempt(estimate_job_memory_mb),
        runtime=scale_by_attempt(estimate_job_minutes),
        gpu=count_scoring_gpus,
    params:
        root=ROOT,
    script:
        "../scripts/score_job.py"


rule check:
    """Fail, once the report is written, if the paper is incomplete or no run at all finished."""
    input:
        JOBS_PATTERN,
        lambda wildcards: get_page_path(wildcards.study),
    output:
        touch(f"{BUILD_PATTERN}/checked"),
    log:
        "logs/{study}/{build}/check.log",
    localrule: True
    conda:
        "../../envs/apm.yaml"
    params:
        root=ROOT,
    script:
        "../scripts/check_job.py"
