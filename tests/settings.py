"""The product's settings in a scratch home. Tests never touch the database or Redis that a shell points at."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("JOINTDASH_") and not name.startswith("JOINTDASH_TEST_")]:
    del os.environ[name]
os.environ["JOINTDASH_HOME"] = tempfile.mkdtemp(prefix="jointdash-test-")
os.environ["DATABASE_URL"] = os.environ.get("JOINTDASH_TEST_DATABASE_URL", "")
os.environ["REDIS_URL"] = os.environ.get("JOINTDASH_TEST_REDIS_URL", "")
atexit.register(shutil.rmtree, os.environ["JOINTDASH_HOME"], ignore_errors=True)

from jointdash.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
