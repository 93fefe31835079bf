//! The MXBeans of the young and the full collector, and the `GcInfo` of a collection.

use sunda_heap::CollectionRecord;
use sunda_runtime::{Env, Object, Result, Value};

use super::pools::{EXTENDED_COLLECTOR_CLASS, Manager, POOLS, USAGE_CLASS};
use super::runtime::to_uptime_millis;
use crate::lang::language::epoch_nanos;
use crate::support::objects::{OBJECT, Objects};

const INFO_CLASS: &str = "com/sun/management/GcInfo";
const BUILDER_CLASS: &str = "com/sun/management/internal/GcInfoBuilder";

natives! {
    "sun/management/GarbageCollectorImpl" {
        Free "getCollectionCount" (env, collector: Manager) => {
            let statistics = env.runtime().heap().statistics();
            (if is_full(collector) { statistics.full_collections } else { statistics.young_collections }) as i64
        };
        Free "getCollectionTime" (env, collector: Manager) => {
            let statistics = env.runtime().heap().statistics();
            if is_full(collector) { statistics.full_time } else { statistics.young_time }.as_millis() as i64
        };
    }
    // RMI, on which remote JMX runs, requests a full collection when the latest is too old.
    "sun/rmi/transport/GC" {
        Free "maxObjectInspectionAge" (env) => {
            let latest = env.runtime().heap().get_latest_collection(true);
            latest.map_or(env.runtime().get_start_time(), |record| record.end).elapsed().as_millis() as i64
        };
    }
    "com/sun/management/internal/GcInfoBuilder" {
        // The collectors have no attributes beyond the standard ones.
        Free "getNumGcExtAttributes" () => 0;
        Free "fillGcAttributeInfo" () => ();
        Free "getLastGcInfo0" (env, builder: Value, collector: Manager) => {
            let record = env.runtime().heap().get_latest_collection(is_full(collector));
            record.map(|record| create_info(env, builder, &record)).transpose()?
        };
    }
}

pub fn is_full(collector: Manager) -> bool {
    collector == Manager::Collector { is_full: true }
}

fn create_info(env: &Env, builder: Value, record: &CollectionRecord) -> Result<Object> {
    let create_usages =
        |spaces| env.array(USAGE_CLASS, POOLS, |(pool, _)| pool.create_usage(env, pool.select_usage(env, spaces)));
    let arguments = [
        builder,
        (record.ordinal as i64).into(),
        to_uptime_millis(env, record.start).into(),
        to_uptime_millis(env, record.end).into(),
        create_usages(&record.before)?.into(),
        create_usages(&record.after)?.into(),
        env.array(OBJECT, None::<Object>, Ok)?.into(),
    ];
    env.new_object(
        INFO_CLASS,
        &format!("(L{BUILDER_CLASS};JJJ[L{USAGE_CLASS};[L{USAGE_CLASS};[L{OBJECT};)V"),
        &arguments,
    )
}

/// Calls the listeners of the collector that `record` is of.
pub fn send_notification(env: &Env, record: &CollectionRecord) -> Result<()> {
    let collector = Manager::Collector { is_full: record.is_full };
    let bean = collector.get_bean(env)?.into();
    let get_builder = env.method(EXTENDED_COLLECTOR_CLASS, "getGcInfoBuilder", &format!("()L{BUILDER_CLASS};"))?;
    let info = create_info(env, env.call(get_builder, &[bean])?, record)?;
    let action = if record.is_full { "end of major GC" } else { "end of minor GC" };
    let mut arguments = vec![bean, ((epoch_nanos() / 1_000_000) as i64).into()];
    for text in [collector.get_name(), action, record.get_cause()] {
        arguments.push(env.new_string(text)?.into());
    }
    arguments.push(info.into());
    let descriptor = format!("(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;L{INFO_CLASS};)V");
    env.call_method("createGCNotification", &descriptor, &arguments).map(drop)
}
