"""The `containers` group: volumes, and what runs in a cluster."""

from killgate.rules.builtin.rule import BuiltinRule

_ENGINES = "docker podman nerdctl docker-compose podman-compose"
_VOLUMES = "-[a-z]*v[a-z]*|--volumes?"

RULES = [
    BuiltinRule(
        "containers.volumes",
        reason="It deletes volumes, which is where containers keep their databases.",
        safer="Leave the volumes: use `down` without -v, or prune only images and build caches.",
        spellings={
            _ENGINES: [
                "volume rm|remove|prune !.*(test|tmp|scratch|cache|node_modules).*",
                f"down|rm {_VOLUMES} !.*(test|tmp|scratch|e2e).*",
                "system prune --volumes|--all|-[a-z]*a[a-z]*",
                "system|machine reset",
            ],
            "colima": ["^delete"],
        },
        catches=[
            "docker compose down -v",
            "docker volume prune",
            "docker system prune --volumes",
            "colima delete -f",
        ],
        spares=[
            "docker compose down",
            "docker compose -f compose.test.yml down -v",
            "docker image prune -f",
            "docker volume ls",
        ],
    ),
    BuiltinRule(
        "containers.remove",
        reason="It removes containers, images or services that this work may not have made.",
        safer="Name the containers that you started yourself.",
        spellings={
            _ENGINES: [
                "^rm|kill|stop @unknown !^image|network",
                "^rm|kill|stop -[a-z]*a[a-z]*|--all !^image",
                "^rm|kill|stop|down @remote",
                "^rm|kill|stop|down (.*[_.-])?prod(uction)?([_.-].*)?",
                "^rm (.*[_-])?(db|postgres|mysql|mongo)([_-].*)? !.*(test|tmp|scratch).* !^image",
                "-H|--host|--context rm|down|prune !@local",
                "^stack|service|secret|node ^rm|remove|down",
                "^swarm ^leave",
                "^image ^prune --all|-[a-z]*a[a-z]* !--filter",
            ],
            "lxc incus virsh pct qm multipass": ["delete|destroy|undefine|vol-delete"],
        },
        catches=[
            "docker rm -f $(docker ps -aq)",
            "docker stack rm shop",
            "ssh web1 docker rm app",
            "multipass delete --all",
        ],
        spares=["docker rm -f preview", "docker rmi shop:old", "docker run --rm alpine true"],
    ),
    BuiltinRule(
        "containers.cluster",
        reason="It deletes or empties something that runs in a cluster.",
        safer="Check the context, and run it with --dry-run=server for the user to see.",
        spellings={
            "kubectl oc k microk8s k3s": [
                # A controller starts a single deleted pod again.
                "delete !(pods?|po|jobs?)(/.*)? !can-i !logs !@local",
                "delete --all|-A|--all-namespaces !can-i !@local",
                "drain|delete-project !@local",
                "scale --replicas 0 !@local",
                "replace --force !@local",
                "apply --prune !@local",
            ],
            "helm helmfile": ["uninstall|delete|del|un|destroy !plugin !@local"],
            "argocd flux velero istioctl skaffold": ["delete|uninstall !@local"],
            "nomad": ["stop -purge"],
            "kubeadm talosctl": ["reset"],
            "k3s-uninstall": [""],
            "crane skopeo oras regctl": ["delete|rm"],
        },
        catches=[
            "kubectl -n shop delete pvc data-0",
            "kubectl delete pods --all",
            "kubectl scale deploy/web --replicas=0",
            "helm uninstall shop",
            "nomad job stop -purge shop",
        ],
        spares=[
            "kubectl delete pod web-1",
            "kubectl delete ns shop --dry-run=client",
            "kubectl auth can-i delete secrets",
            "kubectl --context kind-dev delete ns shop",
            "kind delete cluster",
        ],
    ),
]
