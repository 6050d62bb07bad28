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
      - guides/migrating.md
      - guides/samplers.md
      - guides/budget.md
      - guides/answer.md
      - guides/tune.md
      - guides/objectives.md
      - guides/risk.md
      - guides/decisions.md
      - guides/replay.md
      - guides/report.md
      - guides/integrations.md
      - guides/ray.md
      - guides/parallel.md
      - guides/history.md
      - guides/forecast.md
      - guides/own-predictor.md
      - guides/troubleshooting.md
  - Concepts:
      - concepts/how-it-decides.md
      - concepts/safeguards.md
      - concepts/how-it-proposes.md
      - concepts/predictors.md
      - concepts/model-card.md
      - concepts/limits.md
      - concepts/architecture.md
      - concepts/glossary.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/sources.md
      - reference/formats.md
  - Evidence:
      - evidence/method.md
      - evidence/searches.md
      - evidence/live.md
      - evidence/budgets.md
      - evidence/noise.md
      - evidence/objectives.md
      - evidence/folds.md
      - evidence/risk.md
      - evidence/forecasts.md
      - evidence/reports.md
      - evidence/costs.md
      - evidence/public-tables.md
  - Contributing: contributing.md
