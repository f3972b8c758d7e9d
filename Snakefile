# Reproduce Lay and Barbu (ICML 2010), or run a study of your own. See docs/workflow.md.

from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/reference.smk"


# A target for each study. The first, and so the default, is `all`: the whole paper.
for name in STUDIES:

    rule:
        name:
            "all" if name == "paper" else name
        input:
            lambda _, name=name: list_build_outputs(name),
            list(map(str, list_report_files(name))),
        localrule: True
