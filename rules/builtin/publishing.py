"""The `publishing` group: releases, deployments and whatever else the public will see."""

from killgate.rules.builtin.databases import TASK_RUNNERS
from killgate.rules.builtin.rule import BuiltinRule

_NOT_A_TRIAL = "!(?i).*(testpypi|test.pypi).* !@local"
_NOT_LIVE = "!(.*[:=_-])?(staging|stage|preview|dev|development|test|local|check|dry)([:_-].*)?"
_LIVE = "(.*[:=_-])?(prod|production|live)([:_.-].*)?"

RULES = [
    BuiltinRule(
        "publishing.package",
        reason="It publishes or withdraws a package or an image, which cannot be taken back.",
        safer="Build it or do a dry run, and let the user publish.",
        spellings={
            "npm pnpm yarn bun deno": [
                f"publish|unpublish|deprecate !install|add|i {_NOT_A_TRIAL}",
                "^dist-tag|owner|access ^add|rm|set|public",
            ],
            "cargo uv poetry flit hatch pdm rye maturin lerna changeset jsr vsce ovsx mix dart": [
                f"publish|unpublish|yank|upload|hex.publish !-n {_NOT_A_TRIAL}"
            ],
            "twine setup anaconda conan cabal stack luarocks": [f"upload {_NOT_A_TRIAL}"],
            "gem nuget dotnet pod helm choco oras crane buildah": [f"push|yank {_NOT_A_TRIAL}"],
            "dotnet": ["nuget delete"],
            "cargo": ["release --execute|-x"],
            "mvn mvnw": ["deploy|release:perform|.*:deploy"],
            "gradle gradlew sbt": ["(.*:)?publish(?!.*Local).* !-m"],
            "docker podman nerdctl docker-compose": ["^push !@local", "build|bake --push !@local"],
            "semantic-release release-it np goreleaser": [
                "!check|build|init|--snapshot|-d|--skip.*|--print.*"
            ],
            "rake": ["^release"],
            "fastlane eas": [
                "release|deliver|supply|submit|upload_to_.*|deploy",
                "update production",
            ],
            "hf huggingface-cli": ["^upload.*"],
            "*": [f"^publish|unpublish {_NOT_A_TRIAL}"],
            # To these, publishing is sending a message.
            "nats mosquitto_pub": [],
        },
        catches=[
            "pnpm -r publish",
            "npm unpublish shop@1.0.0",
            "python -m twine upload dist/*",
            "cargo yank --version 1.0.0",
            "./gradlew publish",
            "docker buildx build --push -t acme/shop .",
        ],
        spares=[
            "npm publish --dry-run",
            "npm pack",
            "twine upload -r testpypi dist/*",
            "dotnet publish -c Release",
            "./gradlew publishToMavenLocal",
            "docker push localhost:5000/shop",
        ],
    ),
    BuiltinRule(
        "publishing.deploy",
        reason="It changes what is live.",
        safer="Deploy a preview, and let the user promote it.",
        spellings={
            "vercel vc netlify ntl": [
                "--prod|--production|production !^build|env|pull|logs",
                "^promote|rollback",
            ],
            "fly flyctl firebase wrangler gcloud serverless sls sst cdk sam eb kamal amplify azd": [
                f"deploy|publish {_NOT_LIVE} !list"
            ],
            "railway": [f"^up {_NOT_LIVE}"],
            "az": [f"^webapp|functionapp ^deploy|up {_NOT_LIVE}"],
            "supabase": ["db push !@local", "functions deploy"],
            "mkdocs": ["gh-deploy"],
            "gh-pages surge": [""],
            "deploy release publish deploy-prod deploy_prod": [_NOT_LIVE],
            TASK_RUNNERS: [
                rf"^(deploy|release|publish|ship)([:_-](prod\w*|live|npm|pypi))? {_NOT_LIVE} !-n"
                " !^install|add|i|remove"
            ],
            "helm": [f"upgrade|install|rollback {_LIVE}"],
            "ansible-playbook": [rf"(.*/)?{_LIVE} !-C|--list-.*"],
            "gh": [f"^workflow ^run .*(deploy|release|publish).* {_NOT_LIVE}"],
            "*": [f"^deploy {_NOT_LIVE}"],
        },
        catches=[
            "vercel deploy --prod",
            "fly deploy",
            "npm run deploy",
            "./scripts/deploy.sh prod",
        ],
        spares=["vercel", "netlify deploy", "npm run deploy:preview", "cat scripts/deploy.sh"],
    ),
    BuiltinRule(
        "publishing.public",
        reason="It makes something public, or puts it past review.",
        safer="Keep it private or a draft, and let the user open it up.",
        spellings={
            "gh glab": [
                "^repo|gist|snippet ^create|edit --public|public|-p",
                "^release ^create|upload !--draft|-d",
                "^release ^edit --draft false",
                "^pr ^merge --admin",
            ],
            "aws": ["--acl public-read.*"],
            "gsutil gcloud": ["(?i).*allUsers.* !remove-.*|-d"],
        },
        catches=[
            "gh repo edit --visibility public",
            "gh release create v1",
            "gh gist create -p .env",
        ],
        spares=["gh repo create shop --private", "gh release create v1 --draft", "gh release list"],
    ),
]
