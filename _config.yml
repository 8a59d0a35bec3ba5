title: olconv
author: The olconv authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, ".*"]

execute:
  execute_notebooks: "off"  # papermill has run them

bibtex_bibfiles: [book/references.bib]

html:
  home_page_in_navbar: true

sphinx:
  config:
    # In place of Jupyter Book's own list, whose sphinx_thebe puts a script error on every page.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinxcontrib.bibtex
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    toc_object_entries: false
    bibtex_reference_style: author_year
    html_context: {default_mode: auto}
    html_static_path: [book/static]
    html_css_files: [olconv.css]
    html_show_sourcelink: false
    html_theme_options:
      navbar_persistent: []  # the side bar has a search box already
      use_download_button: true
    myst_heading_anchors: 2
