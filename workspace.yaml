load_from:
  - python_module:
      module_name: gamerec_platform.definitions
      location_name: gamerec
