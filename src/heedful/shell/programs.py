"""What is known of each program. A policy's `[[programs.NAME]]` tables add to it, and come first.

docs/policies.md describes the fields.
"""

from typing import Any

_Entries = list[dict[str, Any]]


def _each(names: str, *entries: dict[str, Any]) -> dict[str, _Entries]:
    return {name: list(entries) for name in names.split()}


def _reads(subcommand: str = "") -> dict[str, Any]:
    return {"subcommand": subcommand, "effect": "read"}


def _writes(subcommand: str = "", **more: Any) -> dict[str, Any]:
    return {"subcommand": subcommand, "effect": "write", **more}


def _loses(subcommand: str, what: str, advice: str = "", **more: Any) -> dict[str, Any]:
    entry = {"subcommand": subcommand, "effect": "destructive", "loses": what, "advice": advice}
    return {"unless": "--dry-run --dryrun", **entry, **more}


_HANDLERS = {
    "builtins.cd": "cd pushd popd",
    "builtins.leave": "exit return break continue",
    "builtins.constant": "true false : pwd date mktemp seq basename dirname realpath readlink",
    "builtins.test": "test [",
    "builtins.setting": "set shopt read mapfile readarray trap command let shift",
    "builtins.nested": "bash sh zsh dash ksh source . eval",
    "builtins.xargs": "xargs",
    "text_commands.echo": "echo printf",
    "text_commands.cat": "cat tac tee",
    "text_commands.part": "head tail",
    "text_commands.grep": "grep egrep fgrep rg",
    "text_commands.reorder": "sort uniq cut tr",
    "text_commands.ls": "ls",
    "editors.sed": "sed gsed",
    "editors.awk": "awk gawk",
    "editors.other_language": "perl ruby node nodejs bun deno",
    "file_commands.remove": "rm grm unlink shred rmdir rimraf del-cli",
    "file_commands.copy": "cp mv install ln",
    "file_commands.make": "mkdir touch",
    "file_commands.truncate": "truncate dd",
    "file_commands.rsync": "rsync",
    "archives.tar": "tar",
    "archives.zip_": "zip unzip",
    "archives.compress": "gzip gunzip bzip2 bunzip2 xz unxz zstd",
    "find.find": "find gfind",
    "git.git": "git",
    "python_code.python": "python",
    "sql.client": "sqlite3 psql mysql mariadb duckdb",
    "patches.apply_patch": "apply_patch applypatch",
}
CODE = {name: handler for handler, names in _HANDLERS.items() for name in names.split()}
"""The programs that a table cannot describe, each with its module and function."""

_CONTAINER_VALUES = (
    "-H --host --context --file -p --project-name --profile --env-file -e --env -u --user -w "
    "--workdir --filter --project-directory"
)
_COMPOSE = (
    _loses(
        "down",
        "the Docker volumes of this project",
        "Leave out -v to keep them.",
        when="-v --volumes",
    ),
    {"subcommand": "exec", "wraps": 1, "is_remote": True},
    _reads("ps|logs|config|ls|images|top|version"),
    _writes("up|down|start|stop|restart|build|pull|rm|kill"),
)
_CLUSTER = (
    "-n --namespace --context --kubeconfig --kube-context -l --selector -o --output -c --container"
)
_PACKAGES = _writes(
    "install|i|ci|add|remove|uninstall|update|upgrade|sync|lock|init|venv|prune|cache"
)

PROGRAMS: dict[str, _Entries] = {
    **_each(
        """
        wc stat file du df diff cmp comm tree which whereis type whoami id uname hostname ps pgrep
        top free uptime lsof netstat ss printenv sleep wait md5sum sha1sum sha256sum sha512sum
        shasum cksum less more man help history jobs nproc getconf locale expr bc yes ping dig
        nslookup host hash alias ulimit umask clear tput sync lscpu sw_vers nvidia-smi
        ag ack cloc journalctl dmesg zipinfo ldd nm objdump readelf strings
        """,
        _reads(),
    ),
    **_each(
        """
        jq nl paste column fold fmt expand unexpand rev base64 xxd od hexdump envsubst bat zcat
        join json.tool
        """,
        {"effect": "read", "passes": True},
    ),
    "yq": [_writes(when="-i --inplace", edits="last"), {"effect": "read", "passes": True}],
    **_each(
        "iconv shuf",
        _writes(when="-o", values="-o -f -t", overwrites="-o", passes=True),
        {"effect": "read", "passes": True},
    ),
    "fd": [{"effect": "unknown", "when": "-x -X --exec --exec-batch"}, _reads()],
    "sponge": [_writes(overwrites="first")],
    **_each("chmod chown chgrp dos2unix", _writes(edits="last", keeps_the_text=True)),
    **_each("kill pkill killall mkfifo split patch trash trash-put open pbcopy", _writes()),
    **_each("gcc g++ cc clang clang++ rustc", _writes(values="-o", overwrites="-o")),
    **_each(
        """
        tsc tsgo vue-tsc javac gofmt gofumpt goimports black isort prettier oxfmt rustfmt shfmt
        clang-format cmake esbuild
        """,
        _writes(),
    ),
    **_each(
        """
        mypy pyright basedpyright ty flake8 pylint shellcheck staticcheck govulncheck actionlint
        hadolint yamllint
        """,
        _reads(),
    ),
    **_each(
        "ruff eslint oxlint biome stylelint markdownlint golangci-lint rubocop",
        _writes(when="--fix -w --write --apply -a -A --autocorrect"),
        _writes("format|fmt"),
        _reads(),
    ),
    "curl": [
        _loses("", "what is at {}", when="-X=DELETE --request=DELETE"),
        {"values": "-o --output -H --header -d --data -u -w -X --request -F -m"},
        _writes(when="-o --output", overwrites="-o --output"),
        _loses("*_delete_by_query*", "the documents at that address"),
        {"effect": "unknown", "when": "-X --request -d --data --data-raw --json -F -T -O"},
        _reads(),
    ],
    "wget": [_writes(values="-O --output-document", overwrites="-O --output-document")],
    "go": [
        {"values": "-C"},
        _reads("version|env|list|vet|doc"),
        _writes("build|mod|work|get|fmt|install|clean", values="-o", overwrites="-o"),
    ],
    "cargo": [_reads("tree|metadata|version"), _writes("build|check|fmt|clippy|clean|add|update")],
    **_each("pip apt apt-get brew gem composer", _reads("list|show|freeze|info|search"), _PACKAGES),
    **_each(
        "bundle conda mamba micromamba pipx pixi rbenv pyenv asdf volta fnm nvm",
        {"subcommand": "exec|run", "wraps": 0, "values": "-n --name --node --using --spec"},
        _reads("list|ls|show|info|search|which|current|versions"),
        _PACKAGES,
    ),
    "mise": [
        {"subcommand": "exec|x", "wraps": 0, "after": "--"},
        _reads("ls|list|which|where|current|doctor|env|version"),
        _reads("tasks"),
        _writes("install|use|trust|upgrade"),
    ],
    "direnv": [{"subcommand": "exec", "wraps": 1}],
    **_each("dotenv dotenvx op doppler infisical", {"wraps": 0, "after": "--"}),
    # It shortens what another program prints.
    "rtk": [
        _reads("read|smart|gain|discover|json|deps"),
        {"subcommand": "proxy|err|test|summary", "wraps": 0},
        {"wraps": 0},
    ],
    **_each(
        "npm pnpm yarn",
        _loses("unpublish", "the published package {}"),
        {"subcommand": "exec|dlx", "wraps": 0, "values": "-F --filter -C --dir -w --prefix"},
        _reads("ls|list|view|info|outdated|why|audit|search|whoami"),
        _PACKAGES,
    ),
    **_each(
        "uv poetry pipenv pdm",
        {"subcommand": "run", "wraps": 0, "values": "--with --python -p --extra --group --project"},
        _reads("pip|python list|show|freeze|find"),
        _writes("pip"),
        _PACKAGES,
    ),
    # Programs that start another.
    **_each(
        "time nohup exec builtin setsid unbuffer caffeinate busybox corepack xvfb-run chronic",
        {"wraps": 0},
    ),
    **_each("npx bunx pnpx uvx", {"wraps": 0, "values": "-p --package --from --with"}),
    **_each("sudo doas", {"wraps": 0, "values": "-u -g -h -p -D", "folder": "-D"}),
    **_each("nice ionice stdbuf", {"wraps": 0, "values": "-n -c -i -o -e"}),
    **_each("timeout gtimeout flock", {"wraps": 1, "values": "-s -k -w --signal --kill-after"}),
    "env": [{"wraps": 0, "values": "-u -C -S --unset --chdir", "folder": "-C --chdir"}],
    "watch": [{"wraps": 0, "values": "-n", "joins": True}],
    "ssh": [{"wraps": 1, "values": "-i -p -o -l -F -J -L -R", "is_remote": True, "joins": True}],
    # What is not in a file here.
    **_each(
        "docker podman",
        {"values": _CONTAINER_VALUES},
        _loses("volume rm|remove", "the Docker volume {}"),
        _loses("volume prune", "all unused Docker volumes"),
        _loses(
            "system prune", "all unused Docker volumes", "Leave out --volumes.", when="--volumes"
        ),
        _loses("** rm", "the volumes of the container {}", "Leave out -v.", when="-v --volumes"),
        *({**each, "subcommand": f"compose ** {each['subcommand']}"} for each in _COMPOSE),
        {"subcommand": "exec", "wraps": 1, "is_remote": True},
        _reads("ps|images|logs|inspect|info|version|stats|top"),
        _reads("* ls|list|inspect|df"),
        _writes("build|pull|push|start|stop|restart|kill|rm|rmi|tag|image|network|system|builder"),
    ),
    "docker-compose": [{"values": f"-f {_CONTAINER_VALUES}"}, *_COMPOSE],
    **_each(
        "kubectl oc",
        {"values": _CLUSTER},
        _writes("delete pod|pods|po|pod/*"),
        _loses("delete", "the cluster's {} resources", "Try it with --dry-run=server."),
        _loses("replace", "the cluster's resources in that file", when="--force"),
        {"subcommand": "exec", "wraps": 1, "is_remote": True},
        _reads("get|describe|logs|top|explain|diff|version|api-resources|cluster-info"),
        _reads("auth can-i|whoami"),
        _writes("apply|create|patch|scale|rollout|label|annotate|set|config"),
    ),
    "helm": [
        {"values": _CLUSTER},
        _writes("repo"),
        _loses("uninstall|delete", "the Helm release {}"),
        _reads("list|ls|status|get|show|template|lint|history"),
    ],
    **_each(
        "terraform tofu terragrunt",
        _loses(
            "** destroy", "the infrastructure that Terraform manages", "See `plan -destroy` first."
        ),
        _loses("apply", "the infrastructure that Terraform manages", when="-destroy"),
        _loses("state|workspace rm|delete", "Terraform's state of {}"),
        _reads("plan|show|validate|output|version"),
        _writes("init|fmt"),
    ),
    "pulumi": [_loses("destroy|down", "the stack's infrastructure")],
    "aws": [
        {"values": "--profile --region --endpoint-url --output --query --exclude --include"},
        _loses("s3 rm|rb", "{}", "Try it with --dryrun."),
        _loses("s3 sync", "the files that only the target of {} has", when="--delete"),
        _writes("* delete-tags|delete-*-tagging"),
        _loses("* delete-*|terminate-*|purge-*|batch-delete-*|*-deletion", "a resource in AWS"),
        _reads("* ls|describe-*|list-*|get-*"),
        _writes("s3 cp|sync|mb"),
    ],
    **_each(
        "gcloud gsutil az bq doctl",
        {"values": "--project --region --zone -g --resource-group -n --name -o"},
        _loses("** delete|delete-batch|rm|rb|purge", "the cloud resource {}"),
        _loses(
            "** rsync",
            "the files that only the target of {} has",
            when="-d --delete-unmatched-destination-objects",
        ),
        _reads("** list|ls|describe|show|cat"),
    ),
    "rclone": [
        _loses("delete|deletefile|purge", "{}", "Try it with --dry-run."),
        _loses("sync", "the files that only the target of {} has", "Use `rclone copy`."),
        _reads("ls*|size|check|cat"),
    ],
    "gh": [
        {"values": "-R --repo -X --method -f -F -q --jq --json -H"},
        _loses("* delete|delete-asset", "{} on GitHub"),
        _loses("api", "{} on GitHub", when="-X=DELETE --method=DELETE"),
        _writes("api", when="-X --method -f -F --field --raw-field --input"),
        _reads("api|search|status|version"),
        _reads("* view|list|status|diff|checks|watch|get|token"),
        _writes("* create|comment|edit|merge|close|reopen|ready|review|checkout|update-branch"),
        _writes("* clone|fork|sync|run|rerun|cancel|download|upload|set|enable|disable|switch"),
    ],
    "heroku": [_loses("*:reset", "the hosted {}")],
    "dropdb": [_loses("", "the database {}", "Save it with pg_dump first.", values="-h -p -U")],
    "mysqladmin": [_loses("drop", "the database {}", values="-u -h -P")],
    **_each("pg_dump mysqldump", {"effect": "read"}),
    **_each(
        "redis-cli valkey-cli",
        _loses("flushall|flushdb", "all keys in Redis", values="-h -p -n -a -u"),
        _loses("del|unlink", "the Redis key {}"),
        _reads("get|keys|scan|info|ping|ttl|type|hgetall|dbsize"),
    ),
    "prisma": [
        _loses("migrate reset", "all rows of the database"),
        _loses("db push", "rows of the database", when="--force-reset --accept-data-loss"),
    ],
    "drizzle-kit": [_loses("push", "rows of the database", when="--force")],
    "supabase": [_loses("stop", "the local database", when="--no-backup")],
    "pg_restore": [_loses("", "the present tables", when="--clean -c")],
    "vercel": [_writes("env pull", overwrites="first")],
    **_each(
        "rails rake",
        _loses("db:drop*|db:reset|db:purge|db:schema:load", "all rows of the database"),
    ),
    **_each("django-admin manage.py", _loses("flush|reset_db", "all rows of the database")),
    "php": [
        _loses(
            "artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe",
            "all rows of the database",
        )
    ],
    "wipefs": [_loses("", "all that is on {}", when="-a --all -o", unless="-n --no-act"), _reads()],
    **_each("zfs zpool", _loses("destroy", "the dataset {}", unless="-n")),
    "crontab": [_loses("", "your crontab", when="-r"), {**_reads(), "when": "-l"}],
    **_each(
        "mkfs mkfs.ext4 mkfs.xfs mkfs.vfat lvremove vgremove pvremove blkdiscard userdel",
        _loses("", "all that is on {}", values="-t"),
    ),
}
