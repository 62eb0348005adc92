TESTS += tests/project/examples.sh
EXTRA_DIST += tests/project/examples.sh
