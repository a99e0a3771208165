//! Cuts a file of SQL into statements, as psql does. Sent whole it would be one transaction, in which some statements
//! may not run, and most errors would come with no hint of their line.

#[derive(Debug, Default)]
pub(super) struct Statement<'a> {
    /// The byte of the file at which it begins.
    pub(super) start: usize,
    pub(super) text: &'a str,
    /// The lines after `COPY ... FROM stdin;`.
    pub(super) rows: Option<&'a str>,
    /// Those outside quotes and parentheses, in lower case.
    words: Vec<String>,
}

impl Statement<'_> {
    pub(super) fn begins(&self, words: &[&str]) -> bool {
        self.words.get(..words.len()).is_some_and(|own| own == words)
    }

    fn has(&self, pair: [&str; 2]) -> bool {
        self.words.windows(2).any(|own| own == pair)
    }
}

/// A command of psql's, such as `\connect`, is a statement that takes up the rest of its line.
pub(super) fn split(file: &str) -> Vec<Statement<'_>> {
    let (mut all, mut at) = (Vec::new(), file.len() - file.trim_start_matches('\u{feff}').len());
    while at < file.len() {
        let (token, length) = token(&file[at..]);
        if matches!(token, Token::Blank | Token::Sign(b';')) {
            at += length;
            continue;
        }
        let mut statement = match token {
            Token::Sign(b'\\') => Statement { text: line(&file[at..]), ..Statement::default() },
            _ => statement(&file[at..]),
        };
        statement.start = at;
        at += statement.text.len();
        if statement.begins(&["copy"]) && statement.has(["from", "stdin"]) {
            at += line(&file[at..]).len();
            let rows = file[at..].split_inclusive('\n').take_while(|row| row.trim_end() != "\\.").map(str::len);
            let end = at + rows.sum::<usize>();
            statement.rows = Some(&file[at..end]);
            at = end + line(&file[end..]).len();
        }
        all.push(statement);
    }
    all
}

fn statement(text: &str) -> Statement<'_> {
    let (mut words, mut at) = (Vec::<String>::new(), 0);
    // The body of a function written as BEGIN ATOMIC has semicolons outside any quotes.
    let (mut parentheses, mut blocks) = (0_usize, 0_usize);
    while at < text.len() {
        let (token, length) = token(&text[at..]);
        at += length;
        match token {
            Token::Sign(b'(') => parentheses += 1,
            Token::Sign(b')') => parentheses = parentheses.saturating_sub(1),
            Token::Sign(b';') if parentheses + blocks == 0 => break,
            Token::Word if parentheses == 0 => {
                let word = text[at - length..at].to_ascii_lowercase();
                match word.as_str() {
                    "atomic" if words.last().is_some_and(|last| last == "begin") => blocks += 1,
                    "case" if blocks > 0 => blocks += 1,
                    "end" => blocks = blocks.saturating_sub(1),
                    _ => {}
                }
                words.push(word);
            }
            _ => {}
        }
    }
    Statement { text: &text[..at], words, ..Statement::default() }
}

enum Token {
    /// White space or a comment.
    Blank,
    Quoted,
    Word,
    Sign(u8),
}

/// The first token and its length. One that is never closed takes all the text, which the server then rejects.
fn token(text: &str) -> (Token, usize) {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    match text.as_bytes() {
        [b'-', b'-', ..] => (Token::Blank, line(text).len()),
        [b'/', b'*', ..] => comment(text.as_bytes()).map_or((Token::Quoted, text.len()), |end| (Token::Blank, end)),
        [quote @ (b'\'' | b'"'), rest @ ..] => (Token::Quoted, 1 + quoted(rest, *quote, false)),
        [b'e' | b'E', b'\'', rest @ ..] => (Token::Quoted, 2 + quoted(rest, b'\'', true)),
        [b'$', rest @ ..] => match text.get(..rest.iter().take_while(|byte| is_letter(byte)).count() + 2) {
            Some(tag) if tag.ends_with('$') => {
                (Token::Quoted, text[tag.len()..].find(tag).map_or(text.len(), |body| body + 2 * tag.len()))
            }
            _ => (Token::Sign(b'$'), 1),
        },
        all @ [first, ..] if is_letter(first) => {
            (Token::Word, all.iter().take_while(|byte| is_letter(byte) || **byte == b'$').count())
        }
        [first, ..] if !first.is_ascii_whitespace() => (Token::Sign(*first), 1),
        _ => (Token::Blank, 1),
    }
}

fn line(text: &str) -> &str {
    text.split_inclusive('\n').next().unwrap_or_default()
}

/// The length up to and with the closing quote.
fn quoted(text: &[u8], quote: u8, has_escapes: bool) -> usize {
    let mut at = 0;
    loop {
        at += match text[at..] {
            [] => return at,
            [b'\\', _, ..] if has_escapes => 2,
            [first, second, ..] if first == quote && second == quote => 2,
            [first, ..] if first == quote => return at + 1,
            _ => 1,
        };
    }
}

/// Comments nest.
fn comment(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.get(at..at + 2)? {
            b"/*" => (at + 2, depth + 1),
            b"*/" => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}
