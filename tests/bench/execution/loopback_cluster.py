"""A head with a Jobs server, in a process of its own. Each line of input adds a node, and its end stops them."""

import json
import os
import socket
import sys
from pathlib import Path


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


def main():
    assert (Path.home() / "ray_bootstrap_config.yaml").is_file(), "Ray would ask cloud metadata addresses"
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert os.environ["RAY_USAGE_STATS_REPORT_URL"] == "", "the head would report that its statistics are off"
    from ray.cluster_utils import Cluster

    ports = {"dashboard_port": free_port(), "dashboard_agent_listen_port": free_port()}
    cluster = Cluster()
    try:
        cluster.add_node(num_cpus=0, include_dashboard=True, dashboard_host="127.0.0.1", no_monitor=True, **ports)
        print(json.dumps([cluster.address, f"http://{cluster.webui_url}"]), flush=True)
        for line in sys.stdin:
            options = json.loads(line)
            if report := options.pop("autoscaler_report", None):  # as an autoscaler of version 1 leaves it
                status = json.dumps({"autoscaler_report": report}).encode()
                cluster.head_node.get_gcs_client().internal_kv_put(b"__autoscaling_status", status, True, None)
            node = cluster.add_node(**options)
            print(node.all_processes["raylet"][0].process.pid, flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
