//! jsonb in the server's own format, so that numbers keep every digit and nothing is parsed twice.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, JsonbIteratorToken as Token, JsonbValue, Oid, jbvType};

use super::era::Era;
use super::value::{parse_as, printed};
use super::{Result, Timestamp, Value, Word, text};

/// The server takes hundreds of bytes for each array and object, however small, when it changes a value.
const CONTAINER_WEIGHT: usize = 32;

/// A value that was read from a table may be only a pointer to its TOAST rows, fetched on first use.
/// Those are not written again unless it is replaced.
#[derive(Clone)]
pub struct Jsonb {
    stored: Rc<[u32]>,
    plain: OnceCell<Rc<[u32]>>,
    /// Set if `stored` is such a pointer.
    era: Option<Era>,
}

/// # Safety
/// `value` is a varlena in any form.
unsafe fn copy_of(value: *const pg_sys::varlena) -> Rc<[u32]> {
    unsafe {
        let length = pgrx::varsize_any(value);
        let mut words = Rc::<[u32]>::new_zeroed_slice(length.div_ceil(4)).assume_init();
        let start = Rc::get_mut(&mut words).expect("it is new").as_mut_ptr();
        start.cast::<u8>().copy_from_nonoverlapping(value.cast(), length);
        words
    }
}

unsafe impl Value for Jsonb {
    const TYPE: Oid = pg_sys::JSONBOID;

    fn to_datum(&self) -> Option<Datum> {
        self.era.inspect(|era| era.require());
        Some(self.stored.as_ptr().into())
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        let value = datum.cast_mut_ptr();
        unsafe {
            let era = pgrx::varatt_is_1b_e(value).then(Era::innermost);
            Self { stored: copy_of(value), plain: OnceCell::new(), era }
        }
    }
}

impl Jsonb {
    pub fn parse(json: &str) -> Result<Self> {
        // SAFETY: it was parsed as jsonb.
        parse_as(Self::TYPE, json).map(|datum| unsafe { Self::from_datum(datum) })
    }

    pub fn empty_object() -> Self {
        thread_local!(static EMPTY: Jsonb = Json::Object(Vec::new()).build());
        EMPTY.with(Self::clone)
    }

    pub fn null() -> Self {
        Json::Null.build()
    }

    /// A copy that has been fetched, so that each statement that is given it need not.
    pub fn for_reading(&self) -> Self {
        self.pointer();
        Self { stored: self.plain.get().expect("just fetched").clone(), plain: self.plain.clone(), era: None }
    }

    pub fn is_object(&self) -> bool {
        self.header() & pg_sys::JB_FOBJECT != 0
    }

    pub fn is_empty_object(&self) -> bool {
        self.header() == pg_sys::JB_FOBJECT
    }

    pub fn is_null(&self) -> bool {
        self.type_name() == "null"
    }

    /// As `jsonb_typeof` gives it.
    pub fn type_name(&self) -> &'static str {
        match self.scalar().map(|scalar| scalar.type_) {
            Some(jbvType::jbvString) => "string",
            Some(jbvType::jbvNumeric) => "number",
            Some(jbvType::jbvBool) => "boolean",
            Some(_) => "null",
            None if self.is_object() => "object",
            None => "array",
        }
    }

    /// In bytes, without compression.
    pub fn size(&self) -> usize {
        // SAFETY: it is a plain varlena.
        unsafe { pgrx::varsize_any(self.pointer().cast()) }
    }

    /// What it counts for against a limit: its size, but no less than `CONTAINER_WEIGHT` for each array and object.
    pub fn weight(&self) -> usize {
        let is_container =
            |(token, _): &(Token::Type, _)| [Token::WJB_BEGIN_ARRAY, Token::WJB_BEGIN_OBJECT].contains(token);
        self.size().max(self.tokens(false).filter(is_container).count() * CONTAINER_WEIGHT)
    }

    /// The values point into `self`.
    fn tokens(&self, skips_nested: bool) -> impl Iterator<Item = (Token::Type, JsonbValue)> {
        // SAFETY: the iterator does not outlive `self`.
        let (mut iterator, mut item) =
            (unsafe { pg_sys::JsonbIteratorInit(self.root()) }, JsonbValue::default());
        let next =
            move || (unsafe { pg_sys::JsonbIteratorNext(&mut iterator, &mut item, skips_nested) }, item);
        std::iter::repeat_with(next).take_while(|(token, _)| *token != Token::WJB_DONE)
    }

    pub fn is_heavier_than(&self, limit: usize) -> bool {
        // A container takes at least eight bytes.
        self.size() > limit || self.size() * (CONTAINER_WEIGHT / 8) > limit && self.weight() > limit
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        let key = text::to_server(key);
        // SAFETY: the container is an object, and the key's pointer and length are of one slice.
        self.is_object().then(|| unsafe {
            let found = pg_sys::getKeyJsonValueFromContainer(
                self.root(),
                key.as_ptr().cast(),
                key.len() as i32,
                null_mut(),
            );
            (!found.is_null()).then(|| Self::from_value(found))
        })?
    }

    pub fn get_text(&self, key: &str) -> Option<String> {
        self.get(key)?.as_text()
    }

    /// As `->>` gives it.
    pub fn as_text(&self) -> Option<String> {
        match self.scalar() {
            Some(scalar) if scalar.type_ == jbvType::jbvNull => None,
            // SAFETY: it is a string.
            Some(scalar) if scalar.type_ == jbvType::jbvString => Some(unsafe { string_of(&scalar) }),
            _ => Some(self.to_string()),
        }
    }

    pub fn get_parsed<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.get_text(key)?.parse().ok()
    }

    /// Equal values have equal hashes.
    pub fn hash(&self) -> i64 {
        let arguments = [Some(self.plain_datum()), Some(0_i64.into())];
        // SAFETY: it takes a jsonb value and a seed.
        let hash = unsafe { pgrx::direct_function_call_as_datum(pg_sys::jsonb_hash_extended, &arguments) };
        hash.expect("not null").value() as i64
    }

    /// An object's members, or nothing.
    pub fn entries(&self) -> Vec<(String, Self)> {
        let of_kind = |kind| self.tokens(true).filter(move |(token, _)| *token == kind);
        // SAFETY: a key is a string.
        let entry = |((_, key), (_, mut value))| unsafe { (string_of(&key), Self::from_value(&mut value)) };
        of_kind(Token::WJB_KEY).zip(of_kind(Token::WJB_VALUE)).map(entry).collect()
    }

    /// The text of every string, number and boolean in it, at any depth.
    pub fn scalar_texts(&self) -> Vec<String> {
        let scalars =
            self.tokens(false).filter(|(token, _)| [Token::WJB_VALUE, Token::WJB_ELEM].contains(token));
        // SAFETY: each points into `self`.
        scalars.filter_map(|(_, mut scalar)| unsafe { Self::from_value(&mut scalar) }.as_text()).collect()
    }

    /// `self || other`, for two objects.
    pub fn merged(&self, other: &Self) -> Self {
        if self.is_empty_object() {
            return other.clone();
        }
        let arguments = [Some(self.plain_datum()), Some(other.plain_datum())];
        // SAFETY: it takes two jsonb values and returns one.
        unsafe {
            Self::from_datum(
                pgrx::direct_function_call_as_datum(pg_sys::jsonb_concat, &arguments).expect("not null"),
            )
        }
    }

    pub(super) fn plain_datum(&self) -> Datum {
        self.pointer().into()
    }

    fn pointer(&self) -> *mut pg_sys::Jsonb {
        let plain = self.plain.get_or_init(|| {
            let stored = self.to_datum().expect("it is not null").cast_mut_ptr();
            // SAFETY: it is a varlena, and a result that differs is a new allocation.
            unsafe {
                if pgrx::varatt_is_4b_u(stored) {
                    return self.stored.clone();
                }
                let fetched = pg_sys::pg_detoast_datum(stored);
                let plain = copy_of(fetched);
                pg_sys::pfree(fetched.cast());
                plain
            }
        });
        plain.as_ptr().cast_mut().cast()
    }

    fn root(&self) -> *mut pg_sys::JsonbContainer {
        // SAFETY: the pointer is to a whole value.
        unsafe { &raw mut (*self.pointer()).root }
    }

    fn header(&self) -> u32 {
        // SAFETY: every container has a header.
        unsafe { (*self.root()).header }
    }

    /// It points into `self`.
    fn scalar(&self) -> Option<JsonbValue> {
        let mut scalar = JsonbValue::default();
        // SAFETY: both pointers are valid.
        unsafe { pg_sys::JsonbExtractScalar(self.root(), &mut scalar) }.then_some(scalar)
    }

    unsafe fn from_value(value: *mut JsonbValue) -> Self {
        unsafe { Self::from_datum(pg_sys::JsonbValueToJsonb(value).into()) }
    }
}

/// # Safety
/// `value` is a string. The bytes live as long as what it points to.
unsafe fn bytes_of<'a>(value: &JsonbValue) -> &'a [u8] {
    unsafe { std::slice::from_raw_parts(value.val.string.val.cast(), value.val.string.len as usize) }
}

unsafe fn string_of(value: &JsonbValue) -> String {
    text::from_server(unsafe { bytes_of(value) })
}

impl Default for Jsonb {
    fn default() -> Self {
        Self::empty_object()
    }
}

impl PartialEq for Jsonb {
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: both are containers.
        unsafe { pg_sys::compareJsonbContainers(self.root(), other.root()) == 0 }
    }
}

impl fmt::Display for Jsonb {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: it is jsonb.
        out.write_str(&unsafe { printed(Self::TYPE, self.plain_datum()) })
    }
}

/// A value to build. Of two members with one key, the later wins.
pub enum Json<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Text(Cow<'a, str>),
    Built(Jsonb),
    Array(Vec<Json<'a>>),
    Object(Vec<(&'a str, Json<'a>)>),
}

/// `object! {"id" => 7}` is a `Json::Object`.
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::pg::Json::Object(vec![$(($key, $crate::pg::Json::from($value))),*])
    };
}
pub(crate) use object;

impl<'a> Json<'a> {
    /// Adds a member to an object.
    pub fn and(mut self, key: &'a str, value: impl Into<Json<'a>>) -> Self {
        if let Self::Object(members) = &mut self {
            members.push((key, value.into()));
        }
        self
    }

    pub fn build(&self) -> Jsonb {
        match self {
            Self::Built(built) => built.clone(),
            // SAFETY: the tree points into `self` and the current memory context, and is copied.
            _ => unsafe { Jsonb::from_value(&mut self.tree()) },
        }
    }

    /// Made directly, since `pushJsonbValue` would cost a tenth of a step.
    unsafe fn tree(&self) -> JsonbValue {
        let mut tree = JsonbValue::default();
        unsafe {
            match self {
                Self::Array(items) => {
                    tree.type_ = jbvType::jbvArray;
                    tree.val.array.nElems = items.len() as i32;
                    tree.val.array.elems = in_server_memory(items.iter().map(|item| item.tree()));
                }
                Self::Object(members) => {
                    let pair = |(key, value): &(&str, Self)| pg_sys::JsonbPair {
                        key: Json::from(*key).leaf(),
                        value: value.tree(),
                        order: 0,
                    };
                    // jsonb keeps its keys by length, and then by their bytes.
                    let mut pairs: Vec<_> = members.iter().rev().map(pair).collect();
                    pairs.sort_by_key(|pair| (pair.key.val.string.len, bytes_of(&pair.key)));
                    pairs.dedup_by_key(|pair| bytes_of(&pair.key));
                    tree.type_ = jbvType::jbvObject;
                    tree.val.object.nPairs = pairs.len() as i32;
                    tree.val.object.pairs = in_server_memory(pairs.into_iter());
                }
                // A tree cannot hold a container as it is stored, and pushing one takes it apart.
                Self::Built(built) if built.scalar().is_none() => {
                    tree.type_ = jbvType::jbvBinary;
                    (tree.val.binary.data, tree.val.binary.len) = (built.root(), built.size() as i32 - 4);
                    tree = *pg_sys::pushJsonbValue(&mut null_mut(), Token::WJB_VALUE, &mut tree);
                }
                _ => tree = self.leaf(),
            }
        }
        tree
    }

    unsafe fn leaf(&self) -> JsonbValue {
        let mut leaf = JsonbValue::default();
        unsafe {
            match self {
                Self::Bool(value) => (leaf.type_, leaf.val.boolean) = (jbvType::jbvBool, *value),
                Self::Integer(value) => {
                    (leaf.type_, leaf.val.numeric) = (jbvType::jbvNumeric, pg_sys::int64_to_numeric(*value))
                }
                Self::Text(value) => {
                    let bytes = text::to_server(value);
                    leaf.type_ = jbvType::jbvString;
                    leaf.val.string.len = bytes.len() as i32;
                    leaf.val.string.val = match bytes {
                        Cow::Borrowed(bytes) => bytes.as_ptr().cast_mut().cast(),
                        Cow::Owned(bytes) => pg_sys::pnstrdup(bytes.as_ptr().cast(), bytes.len()),
                    };
                }
                Self::Built(built) => leaf = built.scalar().expect("it is no container"),
                _ => leaf.type_ = jbvType::jbvNull,
            }
        }
        leaf
    }
}

fn in_server_memory<T: Copy>(items: impl ExactSizeIterator<Item = T>) -> *mut T {
    // SAFETY: the memory has room for all, and is aligned for any of the server's types.
    unsafe {
        let start = pg_sys::palloc(size_of::<T>() * items.len()).cast::<T>();
        items.enumerate().for_each(|(place, item)| start.add(place).write(item));
        start
    }
}

macro_rules! conversions {
    ($($type:ty => $make:expr),* $(,)?) => {$(
        impl<'a> From<$type> for Json<'a> {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

conversions! {
    bool => Self::Bool,
    i64 => Self::Integer,
    i32 => |value: i32| Self::Integer(value.into()),
    &'a str => |value: &'a str| Self::Text(value.into()),
    &'a String => |value: &'a String| Self::Text(value.into()),
    String => |value: String| Self::Text(value.into()),
    Timestamp => |value: Timestamp| Self::Text(value.to_json_text().into()),
    Jsonb => Self::Built,
    &Jsonb => |value: &Jsonb| Self::Built(value.clone()),
    &'a [String] => |items: &'a [String]| Self::Array(items.iter().map(Self::from).collect()),
}

impl<T: Word> From<T> for Json<'_> {
    fn from(value: T) -> Self {
        Self::Text(value.word().into())
    }
}

impl<'a, T: Into<Json<'a>>> From<Option<T>> for Json<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
