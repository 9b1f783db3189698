//! The pages, which are built into the program.

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

#[derive(rust_embed::Embed)]
#[folder = "web/dist"]
struct Files;

/// Any path but a file's is a view of the one page.
pub fn serve(path: &str, base_path: &str) -> Response {
    match Files::get(path).filter(|_| path != "index.html") {
        Some(file) => {
            // An asset's name changes with its content.
            let caching =
                if path.starts_with("assets/") { "max-age=31536000, immutable" } else { "no-cache" };
            ([(header::CONTENT_TYPE, file.metadata.mimetype()), (header::CACHE_CONTROL, caching)], file.data)
                .into_response()
        }
        None if path.starts_with("assets/") => StatusCode::NOT_FOUND.into_response(),
        None => {
            let page = Files::get("index.html").expect("it is built in").data;
            Html(
                String::from_utf8_lossy(&page)
                    .replace(r#"<base href="/""#, &format!(r#"<base href="{base_path}""#)),
            )
            .into_response()
        }
    }
}
