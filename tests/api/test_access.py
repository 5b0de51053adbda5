import pytest
from django.db import transaction
from django.test import Client
from django.urls import reverse

from evaluations.api.urls import ROUTES, urlpatterns
from evaluations.models import Role
from tests.api.conftest import Api, token_of
from tests.everything import one_of_everything

METHODS = ("get", "post", "put", "patch", "delete")
ADMINS = {"admin"}
ENGINEERS = ADMINS | {"engineer"}
MANAGERS = ENGINEERS | {"manager"}
READERS = MANAGERS | {"viewer"}
READ_BY_ALL = """tokens token experiments experiment plan compare history schedules schedule-log runs run report
    run-queries run-query run-file rankings rescores decisions columns online-tests online-test online-result"""
FOR_MANAGERS = """invitation pool links link column logs log copy-log archive-log sets set copy-set archive-set import
    import-clicks export labels queries query documents batches batch raters agreement disputes set-history judge-jobs
    cancel-judge online-batches online-batch online-file"""
FOR_ENGINEERS = """secrets secret channels channel test-channel deliveries experiment-files check-file settings
    experiment-file copy-experiment archive-experiment arms arm archived-arms restore-arm try-arm pin schedule
    run-schedule start-run cancel-run judge lookup"""
ALLOWED = {
    name: roles
    for names, roles in [(READ_BY_ALL, READERS), (FOR_MANAGERS, MANAGERS), (FOR_ENGINEERS, ENGINEERS)]
    for name in names.split()
} | dict.fromkeys(["members", "member"], ADMINS)
TO_CHANGE = dict.fromkeys(["experiments", "schedules", "runs"], ENGINEERS)
TO_CHANGE |= dict.fromkeys(["rescores", "decisions", "columns", "online-tests", "online-test"], MANAGERS)


@pytest.mark.django_db(transaction=True)
def test_every_route_checks_the_project_and_the_role(engine, experiment_file):
    assert ALLOWED.keys() == ROUTES.keys() - {"projects"}
    values = one_of_everything(engine, experiment_file)
    clients = {role: Api(token_of(role, owner_role=Role.ADMIN)).client for role in READERS}
    clients |= {"other": Api(token_of(Role.ADMIN, "other")).client, "stranger": Client()}
    for route in urlpatterns:
        if (name := route.name.removeprefix("api-")) not in ALLOWED:
            assert Client().get(reverse(route.name)).status_code == 403
            continue
        values["name"] = "arms.csv" if name == "run-file" else "own"
        url = reverse(route.name, kwargs={key: values[key] for key in route.pattern.converters})
        for method in (each for each in METHODS if hasattr(route.callback.cls, each)):
            allowed = ALLOWED[name] if method == "get" else TO_CHANGE.get(name, ALLOWED[name])
            for role, client in clients.items():
                with transaction.atomic():
                    status = client.generic(method.upper(), url).status_code
                    transaction.set_rollback(True)
                expected = {404} if role == "other" else {200, 201, 202, 204, 400} if role in allowed else {403}
                # There is no such token, judge or archived arm.
                expected |= {404} if role in allowed and name in ("token", "judge", "restore-arm") else set()
                assert status in expected, (url, method, role)
