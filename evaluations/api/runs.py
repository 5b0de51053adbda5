from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evaluations.core.decision import under_changed_limits
from evaluations.core.errors import InputError
from evaluations.services.access import Action, find_run
from evaluations.services.reports import report_of


class RunReport(APIView):
    """The document that `jointdash report --json` prints. Each query parameter replaces a limit."""

    def get(self, request: Request, run_id: int) -> Response:
        report = report_of(find_run(request.user, run_id, Action.READ))
        try:
            report = under_changed_limits(report, list(request.query_params.dict().items()))
        except InputError as error:
            raise ValidationError({"detail": str(error)}) from None
        return Response(report.model_dump(mode="json"))
