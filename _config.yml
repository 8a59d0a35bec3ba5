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
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    toc_object_entries: false
    bibtex_reference_style: author_year
    html_static_path: [book/static]
    html_css_files: [olconv.css]
    html_show_sourcelink: false
    html_theme_options:
      navbar_persistent: []  # the side bar has a search box already
      use_download_button: true
    myst_heading_anchors: 2
