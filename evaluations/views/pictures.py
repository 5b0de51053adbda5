"""The one opening in the content security policy: a document's picture comes from wherever the team keeps it."""

from csp.decorators import csp_update

shows_pictures = csp_update({"img-src": ["https:", "http:"]})
