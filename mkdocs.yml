site_name: mdss-plugin
site_dir: output/site
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
nav:
  - index.md
  - tutorial.md
  - incident.md
  - interface.md
  - effects.md
  - explaining.md
  - hidden.md
  - summaries.md
  - pictures.md
  - time.md
  - command-line.md
  - causal-learn.md
  - cdnod.md
  - gcastle.md
  - pgmpy.md
  - method.md
  - limits.md
  - benchmarks.md
  - reference.md
  - architecture.md
  - extending.md
  - Upstream:
      - upstream/README.md
      - upstream/causal-learn-mdss-pull-request.md
      - upstream/causal-learn-registry-pull-request.md
      - upstream/causal-learn-defects.md
      - upstream/gcastle-prune-pull-request.md
      - upstream/gcastle-criterion-pull-request.md
      - upstream/gcastle-defects.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            force_inspection: true  # mdss_adapters is installed from a folder of another name
            show_root_heading: true
            show_source: false
