import pytest

from evaluations.models import Role
from evaluations.services.members import set_role


@pytest.fixture
def sign_in(client):
    def sign_in(role=Role.ENGINEER, project="default"):
        client.force_login(set_role(project, f"{role}-of-{project}", role))
        return client

    return sign_in
