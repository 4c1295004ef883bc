site_name: irtformula
site_description: Bayesian item response theory from brms-style formulas
use_directory_urls: false  # so that the site also opens from a folder
exclude_docs: |
  *.py
  __pycache__/
extra_css:
  - style.css
hooks:
  - docs/hooks.py

theme:
  name: material
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
  palette:
    primary: blue grey

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            filters:
              - "!^_"
              # Members that only the package's own layers use.
              - "!^(ir|lowered|optimize|plan|record|refuse|sample|span|warn_of_problems)$"
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Start:
      - Home: index.md
      - quickstart.md
      - installation.md
      - translation.md
      - brms.md
  - Tutorials:
      - tutorials/keywords.md
      - tutorials/vocabulary.md
      - tutorials/short-test.md
      - tutorials/explanatory.md
      - tutorials/item-bank.md
  - Models:
      - files.md
      - data.md
      - keywords.md
      - formulas.md
      - priors.md
      - Families:
          - families/binary.md
          - families/graded.md
          - families/partial-credit.md
          - families/sequential.md
          - families/nominal.md
          - families/binomial.md
          - families/response-times.md
          - families/multidimensional.md
  - Results:
      - results.md
      - maximum-likelihood.md
      - measurement.md
      - scoring.md
      - plots.md
      - checks.md
      - dif.md
      - comparison.md
  - Tools:
      - report.md
      - app.md
      - command-line.md
      - batches.md
  - Internals:
      - compiler.md
      - performance.md
  - Reference:
      - reference/models.md
      - reference/data.md
      - reference/measurement.md
      - reference/checks.md
      - reference/plots.md
      - reference/errors.md
