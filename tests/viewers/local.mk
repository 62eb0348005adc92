EXTRA_DIST += tests/viewers/package.json tests/viewers/package-lock.json tests/viewers/.npmrc \
	tests/viewers/install tests/viewers/chromium.js
