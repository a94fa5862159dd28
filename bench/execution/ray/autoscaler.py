"""What a cluster's autoscaler, of either version, reports."""

import json
from typing import Any, NamedTuple

_READ_ONLY_NODE = "node_"  # how version 1 names the nodes of a cluster that it only watches


class AutoscalerReport(NamedTuple):
    is_running: bool
    is_adding_nodes: bool
    infeasible: list[Any]  # the resources of each request that no node could meet; version 1 lists none


def autoscaler_report() -> AutoscalerReport:
    from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
    from ray.autoscaler.v2.sdk import GetClusterStatusReply  # type: ignore[attr-defined]
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    gcs = internal_kv_get_gcs_client()
    state = GetClusterStatusReply.FromString(gcs.get_cluster_status()).autoscaling_state
    if state.autoscaler_state_version:
        infeasible = [request.resources_bundle for request in state.infeasible_resource_requests]
        return AutoscalerReport(True, bool(state.pending_instance_requests or state.pending_instances), infeasible)
    report = json.loads(gcs.internal_kv_get(DEBUG_AUTOSCALING_STATUS.encode(), None) or "{}").get("autoscaler_report")
    if not report or any(kind.startswith(_READ_ONLY_NODE) for kind in report["active_nodes"]):
        return AutoscalerReport(False, False, [])
    return AutoscalerReport(True, bool(report["pending_launches"] or report["pending_nodes"]), [])
