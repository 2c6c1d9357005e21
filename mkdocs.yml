site_name: skbayes
site_description: Bayesian regression inside scikit-learn
exclude_docs: results/*.md
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]
nav:
  - index.md
  - choosing.md
  - outcomes.md
  - formulas.md
  - smooths.md
  - families.md
  - priors.md
  - groups.md
  - scores.md
  - checking.md
  - pymc.md
  - production.md
  - file-format.md
  - samplers.md
  - benchmarks.md
  - evidence.md
  - coming-from.md
  - reference.md
  - contributing.md
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
            force_inspection: true
            heading_level: 3
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
