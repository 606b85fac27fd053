"""The `cloud` group: deleting infrastructure, stored objects and hosted services."""

from killgate.rules.builtin.databases import TASK_RUNNERS
from killgate.rules.builtin.rule import BuiltinRule

_PLATFORMS = (
    "aws gcloud az doctl linode-cli hcloud scw oci ibmcloud openstack vultr-cli exo civo eksctl "
    "kops heroku fly flyctl railway render vercel vc netlify wrangler firebase supabase neon "
    "neonctl pscale turso bq cf amplify eb azd copilot dokku vault consul nomad stripe databricks "
    "modal influx convex sentry-cli huggingface-cli hf"
)
_DELETING = (
    "([a-z0-9-]+[:-])*(delete|destroy|terminate|purge|remove|rm|rb|drop|wipe|deregister)"
    "([:-][a-z0-9:-]+)?"
)
# What these remove is a setting or a label, and is soon put back.
_SLIGHT = (
    "config|configure|configurations|extension|plugins?(:.*)?|components|alias|context"
    "|(delete|remove)-(tags.*|message.*)|tags?"
)
_BUCKET = "(s3|gs|b2|r2)://.*"

RULES = [
    BuiltinRule(
        "cloud.destroy",
        reason="It tears down infrastructure, or changes it without anyone seeing the plan.",
        safer="Run the plan or preview, and show it to the user.",
        spellings={
            "terraform tofu terragrunt": [
                "destroy|destroy-all !plan",
                "apply -destroy|--?auto-approve",
                "state rm|push",
                "workspace delete",
                "force-unlock",
            ],
            "pulumi": [
                "destroy|down",
                "stack|state rm|delete",
                "up|update -y|--yes|-f|--skip-preview",
            ],
            "cdk aws-cdk cdktf sam serverless sls sst": ["destroy|delete|remove"],
            "ansible ansible-playbook": [
                ".*state=absent.* !-C",
                r".*\brm\s+-\w*r.* !-C",
                r".*(destroy|teardown|wipe|decommission).*\.ya?ml !-C",
            ],
            TASK_RUNNERS.replace(" rails", ""): [
                r"^([\w-]+[:-])?(destroy|teardown)([:-][\w-]+)? !^.*(test|local).* !-n"
            ],
        },
        catches=[
            "terraform destroy",
            "tofu -chdir=prod apply -auto-approve",
            "terraform state rm aws_db_instance.main",
            "npx cdk destroy --all",
            "make destroy",
        ],
        spares=[
            "terraform plan -destroy",
            "terraform destroy -help",
            "pulumi preview",
            "make clean",
        ],
    ),
    BuiltinRule(
        "cloud.storage",
        reason="It deletes stored objects, which may be the only copy.",
        safer="Run it as a dry run, and show the user what would go.",
        spellings={
            "aws s3cmd s5cmd b2": [f"sync --delete.* {_BUCKET} !@local"],
            "s3cmd s5cmd gsutil mc b2 azcopy": ["rm|rb|del|remove|delete.* !alias"],
            "gsutil": ["rsync -[a-z]*d[a-z]* !-[a-z]*n[a-z]*"],
            "gcloud azcopy": ["--delete-(unmatched-destination-objects|destination)"],
            "mc": ["mirror --remove"],
            "rclone": ["delete|deletefile|purge|sync|cleanup !-n"],
        },
        catches=["aws s3 sync . s3://media --delete", "rclone purge remote:photos"],
        spares=["aws s3 sync . s3://media --delete --dryrun", "rclone copy . remote:photos"],
    ),
    BuiltinRule(
        "cloud.delete",
        reason="It deletes something that is hosted elsewhere, and cannot be saved from here.",
        safer="List or describe it first, and let the user confirm the account and the name.",
        spellings={
            _PLATFORMS: [f"{_DELETING} !{_SLIGHT} !@local"],
            "heroku neon neonctl railway firebase": [
                "(.*:)?(reset|restore|down|disable)|pg:copy|config:unset",
                r"ps:scale \w+=0",
            ],
            "fly flyctl": ["scale count 0", "secrets unset"],
            "aws gcloud az": [
                "schedule-key-deletion|close-account|disable-key|stop-(db-)?instances?|deallocate",
                "billing unlink",
                "--mode (?i)complete !what-if",
                "change-resource-record-sets .*DELETE.*",
            ],
            "vault": ["secrets|auth disable"],
            "gh glab": [
                "^repo|release|secret|variable|issue|project|gist ^delete.*|archive|remove",
                "^api (-X)?DELETE",
            ],
            "curl http https xh wget": [
                "(?i)(-X)?delete !@local",
                r"(?s).*mutation\b.*([dD]elete|[dD]estroy).* !@local",
            ],
            "*": ["^destroy|terminate|decommission !@local", "^delete|purge ^.*(prod|cluster).*"],
            # These manage throwaway machines on this one.
            "kind minikube k3d vagrant colima limactl multipass molecule ddev lando awslocal": [],
        },
        catches=[
            "aws --profile prod rds delete-db-instance --db-instance-identifier shop",
            "aws s3 rm s3://media --recursive",
            "gcloud projects delete shop",
            "heroku apps:destroy shop",
            "fly volumes destroy vol_1",
            "gh repo delete acme/shop --yes",
            "curl -X DELETE https://api.example.com/v1/volumes/1",
            "newcloud servers destroy web1",
        ],
        spares=[
            "aws ec2 terminate-instances --instance-ids i-1 --dry-run",
            "aws s3 rm help",
            "aws --endpoint-url http://localhost:4566 s3 rb s3://media",
            "gcloud compute instances list --filter delete",
            "gh pr create --title 'Delete the old repo'",
            "curl -X DELETE http://localhost:3000/todos/1",
            "vagrant destroy -f",
        ],
    ),
]
