//! The locale that the environment selects, as the JDK derives it from the C library.
//!
//! `java` calls `setlocale`. An engine shares its process, so it loads locale objects of its own instead.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_runtime::Env;

use crate::support::config::variable;
use crate::support::objects::Objects;

/// Each category's environment variable and `newlocale` mask. `LC_CTYPE` and `LC_MESSAGES` must stay first.
const CATEGORIES: [(&str, i32); 12] = [
    ("LC_CTYPE", libc::LC_CTYPE_MASK),
    ("LC_MESSAGES", libc::LC_MESSAGES_MASK),
    ("LC_NUMERIC", libc::LC_NUMERIC_MASK),
    ("LC_TIME", libc::LC_TIME_MASK),
    ("LC_COLLATE", libc::LC_COLLATE_MASK),
    ("LC_MONETARY", libc::LC_MONETARY_MASK),
    // The GNU categories, which the libc crate lacks for other C libraries.
    ("LC_PAPER", 1 << 7),
    ("LC_NAME", 1 << 8),
    ("LC_ADDRESS", 1 << 9),
    ("LC_TELEPHONE", 1 << 10),
    ("LC_MEASUREMENT", 1 << 11),
    ("LC_IDENTIFICATION", 1 << 12),
];

/// Each full name, and the aliases that the JDK expands to it.
const NAME_ALIASES: &str = "ar_EG=ar be_BY=be bg_BG=bg br_FR=br ca_ES=ca,catalan cs_CZ=cs,cz,czech \
    da_DK=da,danish,dansk de_DE=de,deutsch,german el_GR=el,greek en_US=en,hs,ua es_ES=es,spanish \
    et_EE=et,eesti,estonian eu_ES=eu fi_FI=fi,su,finnish fr_FR=fr,français,french ga_IE=ga gl_ES=gl,galego,galician \
    hr_HR=hr,croatian,hrvatski hu_HU=hu,hungarian in_ID=id,in is_IS=is,icelandic it_IT=it,italian iw_IL=he,iw,hebrew \
    ja_JP=ja,japanese kl_GL=kl ko_KR=ko,korean lt_LT=lt,lithuanian lv_LV=lv mk_MK=mk nb_NO=bokmal,bokmål \
    nl_NL=nl,dutch nn_NO=nynorsk no_NO=no,norwegian pl_PL=pl,polish pt_PT=pt,portuguese ro_RO=ro,romanian \
    ru_RU=ru,russian se_NO=se sk_SK=sk,slovak sl_SI=sl,slovene,slovenian sq_AL=sq sr_CS=sr sv_SE=sv,swedish \
    th_TH=th,thai tr_TR=tr,turkish uk_UA=uk vi_VN=vi wa_BE=wa zh_CN=zh";
const LANGUAGE_ALIASES: &str = "en=C,POSIX,hs,ua cs=cz fi=su in=id iw=he sr=sh";
const COUNTRY_ALIASES: &str = "US=RN CS=YU";
/// Each script, and the `@modifier`s that select it.
const SCRIPTS: &str = "Arab=Arab Cyrl=Cyrl,cyrillic Deva=Deva,devanagari Ethi=Ethi Hans=Hans Hant=Hant \
    Latn=Latn,iqtelif,latin Sund=Sund Syrc=Syrc Tfng=Tfng";
const VARIANTS: &str = "NY=nynorsk";

pub struct PlatformLocale {
    /// The locale name of `LC_CTYPE`, which Java uses for formatting.
    pub format_name: String,
    /// The locale name of `LC_MESSAGES`.
    pub display_name: String,
    pub encoding: String,
    /// By `errno`, since each takes loading the locale.
    error_messages: Mutex<FxHashMap<i32, Vec<u8>>>,
}

/// The parts of a `java.util.Locale`.
#[derive(Debug, PartialEq)]
pub struct LocaleParts<'a> {
    pub language: &'a str,
    pub script: Option<&'a str>,
    pub country: Option<&'a str>,
    pub variant: Option<&'a str>,
}

impl PlatformLocale {
    fn new(format_name: &str, display_name: &str, encoding: &str) -> Self {
        Self {
            format_name: format_name.into(),
            display_name: display_name.into(),
            encoding: encoding.into(),
            error_messages: Mutex::default(),
        }
    }

    /// Returns the engine's locale, which is read from the environment at the first call.
    pub fn get(env: &Env) -> &Self {
        env.library().get_state::<OnceLock<Self>>().get_or_init(|| {
            match env.library().config.confinement.hides_environment {
                true => Self::new("C.UTF-8", "C.UTF-8", "UTF-8"),
                false => Self::load(env).unwrap_or_else(|| Self::new("C", "C", "ANSI_X3.4-1968")),
            }
        })
    }

    /// Returns `strerror`'s text for the `errno` value `number`, in this locale's language and encoding.
    pub fn get_error_message(&self, number: i32) -> Vec<u8> {
        self.error_messages.lock().entry(number).or_insert_with(|| self.load_error_message(number)).clone()
    }

    fn load_error_message(&self, number: i32) -> Vec<u8> {
        unsafe extern "C" {
            fn strerror_l(number: i32, locale: libc::locale_t) -> *const libc::c_char;
        }
        // SAFETY: the names are C strings, and the `C` locale always exists. A failing `newlocale` leaves its base
        // intact. The message is copied before the locale is freed.
        unsafe {
            let mut locale = libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), std::ptr::null_mut());
            for (mask, name) in [(libc::LC_CTYPE_MASK, &self.format_name), (libc::LC_MESSAGES_MASK, &self.display_name)]
            {
                let extended = libc::newlocale(mask, CString::new(&**name).unwrap_or_default().as_ptr(), locale);
                if !extended.is_null() {
                    locale = extended;
                }
            }
            let message = CStr::from_ptr(strerror_l(number, locale)).to_bytes().to_vec();
            libc::freelocale(locale);
            message
        }
    }

    /// `None` if the locale of any category is not installed, since `setlocale(LC_ALL, "")` then changes none.
    fn load(env: &Env) -> Option<Self> {
        let (forced_name, default_name) = (variable(env, "LC_ALL"), variable(env, "LANG").unwrap_or("C".into()));
        let names = CATEGORIES.map(|(category, _)| {
            forced_name.clone().or_else(|| variable(env, category)).unwrap_or_else(|| default_name.clone())
        });
        let codeset = load_codeset(&names[0], libc::LC_CTYPE_MASK)?;
        // A locale is installed for all categories or none, so each name is loaded once.
        for (index, (name, (_, mask))) in names.iter().zip(CATEGORIES).enumerate().skip(1) {
            if !names[..index].contains(name) {
                load_codeset(name, mask)?;
            }
        }
        // Linux's EUC-JP lacks JIS X 0212, and the JDK has a charset for that.
        let encoding = if codeset == "EUC-JP" { "EUC-JP-LINUX" } else { &codeset };
        // The JDK keeps this one spelling of a codeset from the name.
        let is_latin9 = names[0].split(['.', '@']).nth(1) == Some("ISO8859-15");
        Some(Self::new(&names[0], &names[1], if is_latin9 { "ISO8859-15" } else { encoding }))
    }
}

/// Loads the categories in `mask` of the locale `name`, and returns the codeset. `None` if it is not installed.
fn load_codeset(name: &str, mask: i32) -> Option<String> {
    let name = CString::new(name).ok()?;
    // SAFETY: `name` is a C string. The codeset is a C string that the locale owns, and is copied before that is freed.
    unsafe {
        let locale = libc::newlocale(mask, name.as_ptr(), std::ptr::null_mut());
        (!locale.is_null()).then(|| {
            let codeset = CStr::from_ptr(libc::nl_langinfo_l(libc::CODESET, locale)).to_string_lossy().into_owned();
            libc::freelocale(locale);
            codeset
        })
    }
}

/// Splits a name of the form `language[_COUNTRY][.codeset][@modifier]`.
pub fn parse_name(name: &str) -> LocaleParts<'_> {
    let name = if matches!(name, "C" | "POSIX") { "en_US" } else { name };
    let base = name.split(['.', '@']).next().unwrap_or(name);
    let is_complete = base.contains('_') || base == "C";
    let base = if is_complete { base } else { resolve_alias(NAME_ALIASES, base).unwrap_or(base) };
    let (language, country) =
        base.split_once('_').map_or((base, None), |(language, country)| (language, Some(country)));
    let modifier = name.split_once('@').map(|(_, modifier)| modifier);
    LocaleParts {
        language: resolve_alias(LANGUAGE_ALIASES, language).unwrap_or(language),
        script: modifier.and_then(|modifier| resolve_alias(SCRIPTS, modifier)),
        country: country.map(|country| resolve_alias(COUNTRY_ALIASES, country).unwrap_or(country)),
        variant: modifier.and_then(|modifier| resolve_alias(VARIANTS, modifier)),
    }
}

/// Looks `alias` up in a `table` of space-separated `value=alias,alias` rows.
fn resolve_alias(table: &'static str, alias: &str) -> Option<&'static str> {
    let mut rows = table.split(' ').filter_map(|row| row.split_once('='));
    rows.find(|(_, aliases)| aliases.split(',').any(|each| each == alias)).map(|(value, _)| value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_and_aliases_are_resolved() {
        for (name, language, script, country, variant) in [
            ("POSIX", "en", None, Some("US"), None),
            ("C.UTF-8", "en", None, None, None),
            ("eo", "eo", None, None, None),
            ("german", "de", None, Some("DE"), None),
            ("he_IL.utf8", "iw", None, Some("IL"), None),
            ("de_DE@euro", "de", None, Some("DE"), None),
            ("sh_YU.UTF-8@latin", "sr", Some("Latn"), Some("CS"), None),
            ("no@nynorsk", "no", None, Some("NO"), Some("NY")),
        ] {
            assert_eq!(parse_name(name), LocaleParts { language, script, country, variant }, "{name}");
        }
    }
}
