include tests/viewers/local.mk
