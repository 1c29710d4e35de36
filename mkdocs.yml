site_name: slowwave
site_description: Sleep for neural networks, against catastrophic forgetting
strict: true
hooks: [scripts/site_hooks.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, examples]
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that a Git host gives the same headings.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: "/*/"  # The examples, and other programs that a page links to.

nav:
  - Start:
      - Overview: index.md
      - Installing: install.md
      - Tutorial: tutorial.md
  - Guides:
      - Your own classifier: sleep.md
      - Fine-tuned and inherited models: backbones.md
      - Language models: language-models.md
      - Learning from files: own-files.md
      - How lessons work: own-files-method.md
      - Other libraries: integrations.md
      - Running experiments: experiments.md
      - Reading a report: reports.md
      - Spike replay on arrays: engine.md
      - Forward-Forward: forward-forward.md
      - Teaching with the explorer: explorer.md
  - Results:
      - Classifiers: sleep-results.md
      - Language models: language-results.md
      - Forward-Forward: forward-forward-results.md
      - The four pictures: four-pictures.md
      - Reproduction: reproduction.md
      - Findings: findings.md
      - Performance: performance.md
  - Reference:
      - Python API: api.md
      - Commands: commands.md
      - Experiment settings: settings.md
      - The memory file: memory-file.md
      - Your own files: own-files-reference.md
      - Glossary: glossary.md
      - Related work: related-work.md
  - The project:
      - Architecture: architecture.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
