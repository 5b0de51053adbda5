import re

import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.test import Client
from django.urls import reverse

from evaluations.api.urls import urlpatterns as API
from evaluations.models import Role, Run
from evaluations.services.members import admin_without_password, set_role, sign_in_link
from jointdash.urls import urlpatterns
from tests.everything import one_of_everything
from tests.in_process import finished_run

pytestmark = pytest.mark.django_db(transaction=True)

RUNNERS = {"engineer", "admin"}
DECIDERS = RUNNERS | {"manager"}
READERS = DECIDERS | {"viewer"}
RATERS = DECIDERS | {"rater"}
OUTSIDE_PROJECTS = {"home", "sign-in", "sign-in-link", "sign-out", "password", "rating", "invitation"}
OUTSIDE_PROJECTS |= {"new-project", "api-docs"}
NOT_FOR_EVERY_READER = {
    **dict.fromkeys(["start-run", "cancel-run", "judge-settings", "document-lookup", "remove-lookup"], RUNNERS),
    **dict.fromkeys(["upload-rankings", "run-columns", "remove-column", "record-decision"], DECIDERS),
    **dict.fromkeys(["make-link", "revoke-link", "pool-run", "rescore-run"], DECIDERS),
    **dict.fromkeys(["project-sets", "new-set", "project-traffic", "new-traffic"], DECIDERS),
    **dict.fromkeys(["new-experiment", "import-experiment", "first-arm", "test-first-arm", "pin-run"], RUNNERS),
    **dict.fromkeys(["experiment-settings", "copy-experiment", "archive-experiment", "experiment-file"], RUNNERS),
    **dict.fromkeys(["download-experiment", "arms", "edit-arm", "test-arm", "change-arm"], RUNNERS),
    **dict.fromkeys(["new-schedule", "preview-schedule", "edit-schedule", "change-schedule"], RUNNERS),
    **dict.fromkeys(["notifications", "new-channel", "edit-channel", "test-channel", "remove-channel"], RUNNERS),
    **dict.fromkeys(["secrets", "remove-secret"], RUNNERS),
    **dict.fromkeys(["plan-online-test", "edit-online-plan", "online-data", "change-online-test"], DECIDERS),
    **dict.fromkeys(["rate", "rate-exchange", "own-grades"], RATERS),
}
SHARED = [route for route in urlpatterns if route.name.startswith("shared-")]


def address(route, run, token="", **more):
    values = {"slug": "default", "experiment_id": run.experiment_id, "run_id": run.pk, "number": 1, "link_id": 1}
    values |= {"token": token, "name": "arms.csv" if "file" in route.name else "own", **more}
    return reverse(route.name, kwargs={name: values[name] for name in route.pattern.converters})


def test_every_page_in_a_project_checks_the_role(engine, experiment_file):
    values, clients = one_of_everything(engine, experiment_file), {}
    run = Run.objects.get()
    for project, role in [("other", Role.ADMIN), *(("default", role) for role in Role)]:
        client = clients[role if project == "default" else project] = Client()
        client.force_login(set_role(project, f"{role}-of-{project}", role))
    for route in (route for route in urlpatterns if route.name not in OUTSIDE_PROJECTS and route not in SHARED + API):
        url = address(route, run, **values) + f"?query={values['query_id']}&doc=best" * (route.name == "set-pair")
        usual = DECIDERS if url.startswith(("/sets/", "/traffic/")) else READERS
        allowed = NOT_FOR_EVERY_READER.get(route.name, usual)
        methods = [each for each in ("get", "post") if getattr(clients["other"], each)(url).status_code != 405]
        assert methods, url
        for method in methods:
            assert getattr(Client(), method)(url).url.startswith("/sign-in/")
            for role, client in clients.items():
                with transaction.atomic():
                    status = getattr(client, method)(url).status_code
                    transaction.set_rollback(True)
                expected = {404} if role == "other" else {200, 302, 400} if role in allowed else {403}
                assert status in expected, (url, method, role)


def test_a_share_link_reads_one_run_until_it_is_revoked(engine, experiment_file, sign_in):
    run = finished_run(experiment_file(engine.arm("A"), engine.arm("B")))
    manager, stranger = sign_in(Role.MANAGER), Client()
    manager.post(f"/runs/{run.pk}/links/")
    link = run.share_links.get()
    assert len(SHARED) == 14
    for route in SHARED:
        page = stranger.get(address(route, run, link.token))
        assert (page.status_code, "no-store" in page["Cache-Control"]) == (200, True), route.name
        assert not re.search(r'"/(runs|experiments|projects|api|sets|rate)/|method="post"', page.text), route.name
        assert stranger.post(address(route, run, link.token)).status_code == 405
        assert stranger.get(address(route, run, link.token[:-1])).status_code == 404

    manager.post(f"/runs/{run.pk}/links/{link.pk}/revoke/")
    assert {stranger.get(address(route, run, link.token)).status_code for route in SHARED} == {404}


def test_a_link_is_revoked_only_through_its_own_run(engine, experiment_file, sign_in):
    theirs, ours = (finished_run(experiment_file(engine.arm("A"), jobs=["quality"]), name) for name in ("b", "default"))
    sign_in(project="b").post(f"/runs/{theirs.pk}/links/")
    link = theirs.share_links.get()
    sign_in().post(f"/runs/{ours.pk}/links/{link.pk}/revoke/")
    assert Client().get(link.get_absolute_url()).status_code == 200
    assert link.token not in sign_in(Role.VIEWER, "b").get(f"/runs/{theirs.pk}/share/").text


def test_a_run_starts_only_on_a_post_from_our_own_form(engine, experiment_file, sign_in):
    url = reverse("start-run", args=[finished_run(experiment_file(engine.arm("A"), jobs=["quality"])).experiment_id])
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(set_role("default", "someone", Role.ADMIN))
    assert (sign_in().get(url).status_code, forged.post(url).status_code, Run.objects.count()) == (405, 403, 1)


def test_home_lists_only_ones_own_projects(sign_in):
    sign_in(project="theirs")
    assert sign_in(project="ours").get("/").url == "/projects/ours/"


def test_there_is_no_default_password_and_no_debug():
    assert not admin_without_password().has_usable_password()
    from jointdash import settings as product

    assert (product.DEBUG, len(settings.SECRET_KEY) >= 50) == (False, True)


def test_a_sign_in_link_works_once():
    link = sign_in_link("", set_role("default", "someone", Role.VIEWER), "/projects/default/")
    assert Client().head(link).status_code == 200
    assert Client().get(link, follow=True).redirect_chain == [("/projects/default/", 302)]
    assert Client().get(link).status_code == 403


def test_no_link_is_offered_once_the_administrator_has_a_password(client):
    client.force_login(admin_without_password())
    client.post("/password/", dict.fromkeys(["new_password1", "new_password2"], "a long and odd phrase"))
    assert User.objects.get().check_password("a long and odd phrase")
    assert admin_without_password() is None
