//! From a task's input to a request. Any workflow of the connection can write that input, so none of it is trusted.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use serde_json::Value as Json;
use url::{Url, form_urlencoded};
use workflow_core::definition::{METHODS, header_fault};

use super::secrets::decoded;

pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The error says which value is at fault.
pub fn build(base: &Url, fixed: &HeaderMap, input: &Json) -> Result<Request, String> {
    let method =
        input["method"].as_str().filter(|it| METHODS.contains(it)).and_then(|it| it.parse::<Method>().ok());
    let mut request = Request::new(method.ok_or("it has no method")?, url(base, input)?);
    *request.headers_mut() = headers(&input["headers"])?;
    request.headers_mut().extend(fixed.clone());
    let given_type = request.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let (body, media_type) = match (input.get("body"), input.get("form")) {
        (Some(Json::String(text)), _) if given_type.is_some_and(|it| !it.to_lowercase().contains("json")) => {
            (Some(text.clone()), "")
        }
        (Some(body), _) => (Some(body.to_string()), "application/json"),
        (None, Some(form)) => {
            let text =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs("form", form)?).finish();
            (Some(text), "application/x-www-form-urlencoded")
        }
        (None, None) => (None, ""),
    };
    if let Some(body) = body {
        request.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(media_type));
        *request.body_mut() = Some(body.into());
    } else if [Method::POST, Method::PUT, Method::PATCH].contains(request.method()) {
        request.headers_mut().insert(reqwest::header::CONTENT_LENGTH, 0.into());
    }
    Ok(request)
}

pub fn text_of(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Number(_) | Json::Bool(_) => Some(value.to_string()),
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    }
}

fn url(base: &Url, input: &Json) -> Result<Url, String> {
    let (mut rest, mut path) = (input["path"].as_str().unwrap_or_default(), String::new());
    while let Some((before, (name, after))) =
        rest.split_once('{').and_then(|it| Some((it.0, it.1.split_once('}')?)))
    {
        let value = text_of(&input["values"][name]).filter(|it| !it.is_empty());
        let value =
            value.ok_or_else(|| format!("the value \"{name}\" of its path is null, empty or not plain"))?;
        path.extend([before].into_iter().chain(utf8_percent_encode(&value, RESERVED)));
        rest = after;
    }
    path += rest;
    // Some servers decode a slash, or drop what follows a semicolon, before they resolve the dots.
    let plain = decoded(&decoded(&path));
    let is_dots = |segment: &str| [".", ".."].contains(&segment.split(';').next().unwrap_or_default().trim());
    if !path.is_empty() && !path.starts_with('/')
        || path.contains(char::is_control)
        || plain.split(['/', '\\']).any(is_dots)
    {
        return Err("its path would leave the connection's url".to_owned());
    }
    let mut url = base.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    }
    for (name, value) in pairs("query", &input["query"])? {
        if base.query_pairs().any(|(own, _)| own == name) {
            return Err(format!("the connection's url has the parameter \"{name}\" already"));
        }
        url.query_pairs_mut().append_pair(&name, &value);
    }
    Ok(url)
}

/// Null is left out, an array repeats its name, and an object's fields become `name[field]`.
fn pairs(what: &str, fields: &Json) -> Result<Vec<(String, String)>, String> {
    fn add(name: &str, value: &Json, pairs: &mut Vec<(String, String)>) {
        match value {
            Json::Object(fields) => {
                fields.iter().for_each(|(field, it)| add(&format!("{name}[{field}]"), it, pairs))
            }
            Json::Array(items) if items.iter().any(Json::is_object) => {
                items.iter().enumerate().for_each(|(place, it)| add(&format!("{name}[{place}]"), it, pairs));
            }
            Json::Array(items) => items.iter().for_each(|it| add(name, it, pairs)),
            plain => pairs.extend(text_of(plain).map(|text| (name.to_owned(), text))),
        }
    }
    let mut pairs = Vec::new();
    match fields {
        Json::Object(fields) => fields.iter().for_each(|(name, value)| add(name, value, &mut pairs)),
        Json::Null => {}
        _ => return Err(format!("its {what} is not an object")),
    }
    Ok(pairs)
}

fn headers(given: &Json) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        header_fault(name).map_or(Ok(()), Err)?;
        let fault = || format!("header \"{name}\" is not one line of text");
        let value = text_of(value).and_then(|it| HeaderValue::try_from(it).ok()).ok_or_else(fault)?;
        headers
            .try_insert(HeaderName::try_from(name).map_err(|_| fault())?, value)
            .map_err(|_| "it has too many headers")?;
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_path_or_value_leaves_the_url() {
        let base: Url = "https://pay.example/v1/".parse().unwrap();
        let parts = ["", "/", "\\", ".", "..", "%2e", "%252E", "?", "#", "@", ";", "\t", " ", "{v}", "é"];
        let mut sent = 0;
        for text in
            parts.iter().flat_map(|a| parts.iter().flat_map(move |b| parts.map(|c| format!("{a}{b}{c}"))))
        {
            for (path, value) in
                [(&*text, "."), (&format!("/{text}"), "."), ("/{v}", &text), ("/.{v}/x", &text)]
            {
                let Ok(url) = url(&base, &json!({"path": path, "values": {"v": value}})) else { continue };
                assert!(url.as_str().starts_with("https://pay.example/v1/"), "{path} {value}");
                assert_eq!((url.query(), url.fragment()), (None, None));
                assert!(!decoded(url.path()).split(['/', '\\']).any(|it| it == ".."), "{url}");
                sent += 1;
            }
        }
        assert!(sent > 5000);
    }
}
