"""The holonomy audit of a trained model, and the study that it comes from."""

from cocycle.audit.examination import Audit, audit
from cocycle.audit.studies import Study, study

__all__ = ["Audit", "Study", "audit", "study"]
