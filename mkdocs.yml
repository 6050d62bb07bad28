site_name: lc_pruners
site_dir: site
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/fence_examples.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false

nav:
  - Start: index.md
  - Guides:
      - guides/pruner.md
      - guides/budget.md
      - guides/tune.md
      - guides/answer.md
      - guides/report.md
      - guides/integrations.md
      - guides/ray.md
      - guides/parallel.md
      - guides/history.md
      - guides/objectives.md
      - guides/forecast.md
      - guides/troubleshooting.md
  - Concepts:
      - concepts/how-it-decides.md
      - concepts/how-it-proposes.md
      - concepts/safeguards.md
      - concepts/predictors.md
      - concepts/limits.md
      - concepts/architecture.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/sources.md
      - reference/formats.md
  - Evidence:
      - evidence/searches.md
      - evidence/pruning.md
      - evidence/forecasts.md
      - evidence/costs.md
  - Contributing: contributing.md
