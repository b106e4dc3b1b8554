# What `linerate inventory` uses without a config.
system_configurations:
  name: Node inventory
test_configurations: {}
validation: {}
