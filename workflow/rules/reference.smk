# Neither rule has inputs: each uses the studies that are finished, and starts none.
rule verify:
    """Compare the results with the reference results."""
    log:
        "logs/verify.log",
    localrule: True
    conda:
        "../../envs/apm.yaml"
    params:
        root=ROOT,
    script:
        "../scripts/verify.py"


rule update_reference:
    """Replace the reference results with the current ones."""
    log:
        "logs/update_reference.log",
    localrule: True
    conda:
        "../../envs/apm.yaml"
    params:
        root=ROOT,
    script:
        "../scripts/update_reference.py"
