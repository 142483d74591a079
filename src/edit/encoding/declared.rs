//! The encoding that a file declares in its own text.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// How far from each end of a file a declaration is looked for.
const REACH: usize = 4096;

static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi-u)
        (?: \A(?:.*\n)? [\ \t]* (?:[\#;%]|//|/\*|--) .* coding [\ \t]* [:=]   # Python, Ruby
          | -\*- .* \bcoding:                                                # Emacs
          | \bvim?: .* \b(?:fileencoding|fenc)=
          | \A\s* <\?xml [^>]* encoding \s* =
          | \A\s* < (?s:.*) <meta\b [^>]* charset \s* =
          | <%@ [^>]* (?:pageEncoding|charset) \s* =                         # JSP
          | \A @charset                                                      # CSS
          | (?m:^) "? Content-Type: .* charset=                              # gettext, mail
          | (?m:^) =encoding                                                 # POD
          | (?m:^) \\usepackage\[                                            # LaTeX
        )
        [\ \t"']*
        (?: iso[-_]?(?:8859|2022|latin) | latin-?\d | (?:cp|windows|ibm|ms)[-_]?\d | (?:us-)?ascii
          | koi8 | euc[-_]?(?:jp|kr|cn|tw) | shift[-_]?jis | sjis | gb(?:k|2312|18030) | big5
          | mac[-_]?(?:roman|intosh|cyrillic) | ansinew | tis-?620 | utf[-_]?(?:7|16|32)
        )
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether a file says that it is in an encoding other than UTF-8.
pub fn is_not_utf8(file: &[u8]) -> bool {
    // An editor's modeline may stand at the end. From there, `\A` matches nothing.
    DECLARATION.is_match(&file[..file.len().min(REACH)])
        || DECLARATION.is_match_at(file, file.len().saturating_sub(REACH))
}
