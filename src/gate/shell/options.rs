//! What the options of common programs take, which decides where their subcommands are.

/// The options that take a value, as (program, its subcommand, options).
///
/// An empty subcommand means before any subcommand, and `*` means anywhere.
pub const VALUE_OPTIONS: &[(&str, &str, &str)] = &[
    ("git", "", GIT_GLOBAL_VALUES),
    (
        "git",
        "commit",
        "-m --message -F --file -C --reuse-message -c --reedit-message -t --template --author \
         --date --fixup --squash --cleanup --trailer --pathspec-from-file",
    ),
    ("git", "push", "-o --push-option --repo --receive-pack --exec"),
    ("git", "rebase", "-x --exec --onto -s --strategy -X"),
    (
        "gh",
        "*",
        "-R --repo --hostname -b --body -F --body-file -t --title --subject --label --state",
    ),
    ("gh", "pr merge", "-A --author-email --match-head-commit"),
    ("gh", "pr create", GH_PR_CREATE),
    ("gh", "pr new", GH_PR_CREATE),
    (
        "kubectl",
        "*",
        "-n --namespace --context --cluster --kubeconfig --kuberc --user --username --password -s \
         --server --token --as --as-group --as-uid --cache-dir --certificate-authority \
         --client-certificate --client-key --request-timeout --tls-server-name -v --v --vmodule \
         --profile --profile-output --log-flush-frequency --log-file --as-user-extra -f --filename -k --kustomize -l \
         --selector -o --output",
    ),
    ("aws", "*", "--profile --region --endpoint-url --output --query --color --ca-bundle"),
    ("cargo", "", "-C -Z --color --config"),
    ("docker", "", "-H --host -c --context --config -l --log-level"),
    ("docker", "compose", COMPOSE),
    ("docker-compose", "", COMPOSE),
    ("gcloud", "*", "--project --account --configuration --format --verbosity"),
    ("helm", "*", "-n --namespace --kube-context --kubeconfig"),
    ("hermes", "*", "-p --profile"),
    ("hermes-sidecar", "*", "-p --profile"),
    ("make", "*", "-C --directory -f --file -I"),
    ("npm", "*", "-C --prefix -w --workspace --registry --loglevel --userconfig"),
    ("pnpm", "", PNPM),
    ("yarn", "", "--cwd"),
];
pub const GIT_GLOBAL_VALUES: &str =
    "-C -c --git-dir --work-tree --namespace --config-env --attr-source";
const COMPOSE: &str = "-f --file -p --project-name --profile --env-file --project-directory";
pub const PNPM: &str = "-C --dir -F --filter --package --reporter --loglevel";
const GH_PR_CREATE: &str = "-a --assignee -B --base -H --head -l -m --milestone -p --project -r \
    --reviewer -T --template --recover";

/// Programs for which an option that [`VALUE_OPTIONS`] lacks takes no value.
pub const FULLY_LISTED: [&str; 3] = ["git", "gh", "kubectl"];

/// Options that take no value, as (program, options). An empty program means any.
const SWITCHES: [(&str, &str); 9] = [
    ("", "--silent --quiet --verbose --debug --yes --force --global --json --offline --recursive"),
    ("cargo", "-q -v -vv --locked --frozen"),
    ("docker", "-D"),
    ("make", "-s -k -B"),
    ("npm", "-s -g -y -q -f --workspaces"),
    ("pip", "-q -v"),
    ("pnpm", "-s -g -r -w"),
    ("systemctl", "--user --system"),
    ("yarn", "-s"),
];

/// Whether the option is known to take no value.
pub fn is_switch(program: &str, option: &str) -> bool {
    let lists = |names: &str| names.split(' ').any(|name| name == option);
    option.starts_with("--no-")
        || SWITCHES.iter().any(|(of, names)| (of.is_empty() || *of == program) && lists(names))
}
