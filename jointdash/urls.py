from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from evaluations.api.urls import urlpatterns as api
from evaluations.views import (
    account,
    agreement,
    columns,
    cost,
    documents,
    experiments,
    exports,
    history,
    invitation,
    judge,
    labels,
    latency,
    pairs,
    projects,
    queries,
    rating,
    report,
    routing,
    runs,
    scores,
    set_clicks,
    set_queries,
    set_traffic,
    sets,
    share,
    sources,
    tokens,
    upload,
)
from evaluations.views.tabs import View


def _report_page(route: str, view: View, name: str) -> list[URLPattern]:
    """For members, and again for whoever has a share link."""

    @login_not_required
    def by_link(request: HttpRequest, **arguments: object) -> HttpResponse:
        return view(request, **arguments)

    return [
        path(f"runs/<int:run_id>/{route}", view, name=name),
        path(f"shared/<slug:token>/{route}", by_link, name=f"shared-{name}"),
    ]


urlpatterns = [
    path("", projects.home, name="home"),
    path("sign-in/", auth.LoginView.as_view(template_name="account/sign_in.html"), name="sign-in"),
    path("sign-in/link/", account.LinkSignIn.as_view(), name="sign-in-link"),
    path("sign-out/", auth.LogoutView.as_view(), name="sign-out"),
    path("password/", account.password, name="password"),
    path("invitations/<slug:token>/", invitation.invitation, name="invitation"),
    path("rate/", rating.rating, name="rating"),
    path("rate/<int:set_id>/", rating.workspace, name="rate"),
    path("rate/<int:set_id>/exchange/", rating.exchange, name="rate-exchange"),
    path("rate/<int:set_id>/grades/", rating.own_grades, name="own-grades"),
    path("projects/<slug:slug>/", projects.project, name="project"),
    path("projects/<slug:slug>/upload/", upload.upload, name="upload-rankings"),
    path("experiments/<int:experiment_id>/", experiments.experiment, name="experiment"),
    path("experiments/<int:experiment_id>/start/", experiments.start, name="start-run"),
    *_report_page("", report.overview, "run"),
    *_report_page("scores/", scores.scores, "run-scores"),
    *_report_page("classes/", report.classes, "run-classes"),
    *_report_page("queries/", queries.query_list, "run-queries"),
    *_report_page("queries/<int:number>/", queries.query_detail, "run-query"),
    *_report_page("latency/", latency.latency, "run-latency"),
    *_report_page("cost/", cost.cost, "run-cost"),
    *_report_page("routing/", routing.routing, "run-routing"),
    *_report_page("labels/", labels.labels, "run-labels"),
    *_report_page("labels/outlook/", labels.outlook, "run-outlook"),
    *_report_page("method/", report.method, "run-method"),
    *_report_page("share/", share.share, "run-share"),
    *_report_page("print/", exports.printable, "run-print"),
    *_report_page("files/<str:name>", exports.download, "run-file"),
    path("runs/<int:run_id>/decisions/", share.decide, name="record-decision"),
    path("runs/<int:run_id>/links/", share.make_link, name="make-link"),
    path("runs/<int:run_id>/links/<int:link_id>/revoke/", share.revoke_link, name="revoke-link"),
    path("runs/<int:run_id>/columns/", columns.columns, name="run-columns"),
    path("runs/<int:run_id>/columns/<slug:name>/remove/", columns.remove, name="remove-column"),
    path("runs/<int:run_id>/pool/", labels.pool, name="pool-run"),
    path("runs/<int:run_id>/rescore/", labels.make_rescore, name="rescore-run"),
    path("runs/<int:run_id>/progress/", runs.progress, name="run-progress"),
    path("runs/<int:run_id>/cancel/", runs.cancel, name="cancel-run"),
    path("sets/<int:set_id>/", sets.overview, name="judged-set"),
    path("sets/<int:set_id>/settings/", sets.settings, name="set-settings"),
    path("sets/<int:set_id>/raters/", sets.raters, name="set-raters"),
    path("sets/<int:set_id>/queries/", set_queries.queries, name="set-queries"),
    path("sets/<int:set_id>/queries/add/", set_queries.add, name="add-queries"),
    path("sets/<int:set_id>/queries/traffic/", set_traffic.traffic, name="set-traffic"),
    path("sets/<int:set_id>/clicks/", set_clicks.clicks, name="set-clicks"),
    path("sets/<int:set_id>/clicks/<int:batch_id>/review/", set_clicks.review, name="review-clicks"),
    path("sets/<int:set_id>/agreement/", agreement.agreement, name="set-agreement"),
    path("sets/<int:set_id>/agreement/disputes/", pairs.disputes, name="set-disputes"),
    path("sets/<int:set_id>/pair/", pairs.pair, name="set-pair"),
    path("sets/<int:set_id>/sources/", sources.sources, name="set-sources"),
    path("sets/<int:set_id>/sources/batches/<int:batch_id>/", sources.batch, name="change-batch"),
    path("sets/<int:set_id>/sources/raters/", sources.rater, name="change-rater"),
    path("sets/<int:set_id>/history/", history.history, name="set-history"),
    path("sets/<int:set_id>/judge/", judge.tab, name="judge"),
    path("sets/<int:set_id>/judge/settings/", judge.settings, name="judge-settings"),
    path("sets/<int:set_id>/judge/estimate/", judge.estimate, name="judge-estimate"),
    path("sets/<int:set_id>/judge/start/", judge.start, name="start-judge"),
    path("sets/<int:set_id>/judge/jobs/<int:job_id>/progress/", judge.progress, name="judge-progress"),
    path("sets/<int:set_id>/judge/jobs/<int:job_id>/cancel/", judge.cancel, name="cancel-judge"),
    path("sets/<int:set_id>/judge/audit/", judge.audit, name="judge-audit"),
    path("sets/<int:set_id>/judge/sample/", judge.sample, name="judge-sample"),
    path("sets/<int:set_id>/documents/", documents.documents, name="set-documents"),
    path("sets/<int:set_id>/documents/fields/", documents.fields, name="document-fields"),
    path("sets/<int:set_id>/documents/lookup/", documents.edit_lookup, name="document-lookup"),
    path("sets/<int:set_id>/documents/lookup/remove/", documents.drop_lookup, name="remove-lookup"),
    path("sets/<int:set_id>/documents/lookup/start/", documents.look_up, name="start-lookup"),
    path("sets/<int:set_id>/documents/lookup/progress/", documents.lookup_progress, name="lookup-progress"),
    path("projects/<slug:slug>/tokens/", tokens.tokens, name="project-tokens"),
    path("projects/<slug:slug>/tokens/<int:token_id>/revoke/", tokens.revoke, name="revoke-token"),
    path("api/", tokens.reference, name="api-docs"),
    *api,
]
