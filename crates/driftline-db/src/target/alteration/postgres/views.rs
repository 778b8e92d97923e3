//! PostgreSQL changes no type under a view. Such views are dropped, and made again with all that they had.

use driftline_core::{Error, ErrorCode, Result};
use driftline_ddl::Dialect;

use super::CHANGED;
use crate::Warehouse;
use crate::target::alteration::{Alteration, about, column, filled};

/// Each view that depends on the column or on another of them, by any of its rules.
const DEPENDENT: &str = ",
    view (oid) as (
        select ev_class from changed join pg_depend d on d.refclassid = 'pg_class'::regclass
            and d.refobjid = attrelid and d.refobjsubid = attnum and d.classid = 'pg_rewrite'::regclass
        join pg_rewrite r on r.oid = d.objid
        union
        select ev_class from view join pg_class c on c.oid = view.oid join pg_type t on t.oid = c.reltype
        join pg_depend d on d.classid = 'pg_rewrite'::regclass and (d.refclassid, d.refobjid) in (
            ('pg_class'::regclass, c.oid), ('pg_type'::regclass, t.oid), ('pg_type'::regclass, t.typarray))
        join pg_rewrite r on r.oid = d.objid join pg_class u on u.oid = ev_class and u.relkind in ('v', 'm')
    )
    select oid from view";

/// The views, each with its query, and with those of the others that the query uses.
const VIEWS: &str = "
    select c.oid, c.oid::regclass::text, quote_ident(c.relname), rtrim(pg_get_viewdef(c.oid), ';'),
           case c.relkind when 'm' then 'MATERIALIZED VIEW' else 'VIEW' end,
           concat(
               ' USING ' || (select quote_ident(amname) from pg_am where oid = c.relam),
               ' WITH (' || (
                   select string_agg(format('%s = %L', split_part(o, '=', 1), substr(o, strpos(o, '=') + 1)), ', ')
                   from (select unnest(c.reloptions)
                         union all select 'toast.' || unnest(reloptions) from pg_class where oid = c.reltoastrelid) _ (o)
               ) || ')',
               ' TABLESPACE ' || (select quote_ident(spcname) from pg_tablespace where oid = c.reltablespace)),
           (select string_agg(distinct used.oid::text, ',') from pg_rewrite r
            join pg_depend d on d.classid = 'pg_rewrite'::regclass and d.objid = r.oid
            join pg_class used on used.oid in ($views) and used.oid <> c.oid
            join pg_type t on t.oid = used.reltype and (d.refclassid, d.refobjid) in (
                ('pg_class'::regclass, used.oid), ('pg_type'::regclass, t.oid), ('pg_type'::regclass, t.typarray))
            where r.ev_class = c.oid and r.rulename = '_RETURN')
    from pg_class c where c.oid in ($views) order by c.oid";

/// Every grant on the views and their columns, in the order in which they were made.
const GRANTS: &str = "
    with granted as (
        select c.oid, c.relowner, c.relacl is null as is_usual, columns, g.*
        from pg_class c, lateral (
            select '', coalesce(c.relacl, acldefault('r', c.relowner))
            union all
            select format(' (%I)', attname), attacl from pg_attribute where attrelid = c.oid and attacl is not null
        ) lists (columns, acl), aclexplode(acl) with ordinality g
        where c.oid in ($views)
    )";

/// Why a view cannot be made again as it is.
const OBSTACLES: &str = "
    select format('the view %s depends on it, and %s', c.oid::regclass, why) from pg_class c, lateral (
        select format('its owner is %s', c.relowner::regrole) where not pg_has_role(c.relowner, 'usage')
        union all
        select 'is temporary' where c.relpersistence = 't'
        union all
        select format('%I may not create it again in its schema', rolname) from pg_roles
        where (rolname = current_user or oid = c.relowner and current_setting('is_superuser') = 'off')
          and not has_schema_privilege(oid, c.relnamespace, 'create')
        union all
        select format('has a grant by %s', grantor::regrole) from granted
        where granted.oid = c.oid and not pg_has_role(session_user, grantor, 'member')
        union all
        select format('belongs to %s', pg_describe_object(refclassid, refobjid, 0)) from pg_depend
        where classid = 'pg_class'::regclass and objid = c.oid and deptype in ('e', 'x')
        union all
        select format('%s depends on that', pg_describe_object(d.classid, d.objid, d.objsubid))
        from pg_type t join pg_depend d on d.deptype = 'n' and (d.refclassid, d.refobjid) in (
            ('pg_class'::regclass, c.oid), ('pg_type'::regclass, t.oid), ('pg_type'::regclass, t.typarray))
        where t.oid = c.reltype and not coalesce(case d.classid
            when 'pg_class'::regclass then d.objid
            when 'pg_rewrite'::regclass then (select ev_class from pg_rewrite where oid = d.objid)
            when 'pg_trigger'::regclass then (select tgrelid from pg_trigger where oid = d.objid)
        end in ($views), false)
    ) reasons (why) where c.oid in ($views)";

/// For each view, the statements that give it back what it had. A rule may name any of the others, so it goes at
/// step 0, before any view does, and comes back from step 10 on, after them all. A new view gets its maker's default privileges,
/// which the old one may not have had.
const BELONGINGS: &str = "
    select c.oid, step, statement from pg_class c,
    lateral (select c.oid::regclass, case c.relkind when 'm' then 'MATERIALIZED VIEW' else 'VIEW' end) _ (name, kind),
    lateral (
        select string_agg(distinct case g.grantee when 0 then 'PUBLIC' else g.grantee::regrole::text end, ', ')
        from pg_default_acl, aclexplode(defaclacl) g
        where defaclrole = (select oid from pg_roles where rolname = current_user)
          and defaclobjtype = 'r' and defaclnamespace in (0, c.relnamespace)
    ) __ (by_default),
    lateral (
        select 0, 0::int8, format('DROP RULE %I ON %s', rulename, name) from pg_rewrite
        where ev_class = c.oid and rulename <> '_RETURN'
        union all
        select 1, 0, format('REVOKE ALL ON %s FROM %s', name, by_default) where by_default is not null
        union all
        select 2, 0, format('ALTER %s %s OWNER TO %s', kind, name, c.relowner::regrole)
        where pg_get_userbyid(c.relowner) <> current_user
        union all
        select 3, attnum, format('ALTER %s %s ALTER COLUMN %I SET %s', kind, name, attname, setting)
        from pg_attribute a join pg_type t on t.oid = atttypid, lateral (values
            ('DEFAULT ' || (select pg_get_expr(adbin, adrelid) from pg_attrdef where (adrelid, adnum) = (attrelid, attnum))),
            ('STATISTICS ' || nullif(attstattarget, -1)),
            ('(' || array_to_string(attoptions, ', ') || ')'),
            ('STORAGE ' || case nullif(attstorage, typstorage)
                when 'p' then 'PLAIN' when 'e' then 'EXTERNAL' when 'm' then 'MAIN' when 'x' then 'EXTENDED' end),
            ('COMPRESSION ' || case to_jsonb(a) ->> 'attcompression' when 'p' then 'pglz' when 'l' then 'lz4' end)
        ) settings (setting) where attrelid = c.oid and attnum > 0 and setting is not null
        union all
        select 4, 0, pg_get_indexdef(indexrelid) from pg_index where indrelid = c.oid
        union all
        select 5, 0, format('ALTER INDEX %s SET TABLESPACE %I', indexrelid::regclass, spcname)
        from pg_index join pg_class i on i.oid = indexrelid join pg_tablespace s on s.oid = i.reltablespace
        where indrelid = c.oid
        union all
        select 5, 0, format('ALTER %s %s CLUSTER ON %I', kind, name, i.relname)
        from pg_index join pg_class i on i.oid = indexrelid where indrelid = c.oid and indisclustered
        union all
        select 5, 0, pg_get_statisticsobjdef(oid) from pg_statistic_ext where stxrelid = c.oid
        union all
        select 6, 0, format('REVOKE ALL ON %s FROM %s', name, c.relowner::regrole)
        where c.relacl is not null or by_default is not null
        union all
        select 7, row_number() over (order by columns <> '', columns, min(ordinality)), format(
            case grantor when c.relowner then '%2$s' else 'SET LOCAL ROLE %1$s; %2$s; SET LOCAL ROLE %3$I' end,
            grantor::regrole,
            format('GRANT %s ON %s TO %s%s', string_agg(privilege_type || columns, ', ' order by ordinality), name,
                   case grantee when 0 then 'PUBLIC' else grantee::regrole::text end,
                   case when is_grantable then ' WITH GRANT OPTION' end),
            current_setting('role'))
        from granted where granted.oid = c.oid and (not is_usual or by_default is not null or columns <> '')
        group by columns, grantor, grantee, is_grantable
        union all
        select 8, 0, format('REFRESH MATERIALIZED VIEW %s', name) where c.relkind = 'm' and c.relispopulated
        union all
        select 10, 0, pg_get_triggerdef(oid) from pg_trigger where tgrelid = c.oid
        union all
        select 10, 0, rtrim(pg_get_ruledef(oid), ';') from pg_rewrite where ev_class = c.oid and rulename <> '_RETURN'
        union all
        select 11, 0, format(note, case when part = 0 then object else format('COLUMN %s.%I', name, (
                   select attname from pg_attribute where (attrelid, attnum) = (c.oid, part))) end, content, provider)
        from (
            select 'pg_class'::regclass, c.oid, format('%s %s', kind, name)
            union all select 'pg_class', indexrelid, format('INDEX %s', indexrelid::regclass) from pg_index where indrelid = c.oid
            union all select 'pg_trigger', oid, format('TRIGGER %I ON %s', tgname, name) from pg_trigger where tgrelid = c.oid
            union all select 'pg_rewrite', oid, format('RULE %I ON %s', rulename, name) from pg_rewrite where ev_class = c.oid
            union all select 'pg_statistic_ext', oid, format('STATISTICS %s.%I', stxnamespace::regnamespace, stxname)
                      from pg_statistic_ext where stxrelid = c.oid
        ) objects (class, id, object) join (
            select classoid, objoid, objsubid, 'COMMENT ON %s IS %L', description, null from pg_description
            union all
            select classoid, objoid, objsubid, 'SECURITY LABEL FOR %3$I ON %1$s IS %2$L', label, provider from pg_seclabel
        ) notes (class, id, part, note, content, provider) using (class, id)
    ) steps (step, place, statement)
    where c.oid in ($views) order by step, place, statement";

#[derive(Debug)]
pub(super) struct View {
    /// As the server prints it in a query, with its schema and without.
    pub name: String,
    pub bare_name: String,
    pub query: String,
    /// What goes before any of the views does.
    detach: Vec<String>,
    drop: String,
    oid: String,
    uses: Vec<String>,
    create: Vec<String>,
    /// What waits until all the views are there.
    finish: Vec<String>,
}

/// Each comes after those that it uses.
#[derive(Debug, Default)]
pub(super) struct Views(pub Vec<View>);

impl Views {
    pub(super) async fn read(warehouse: &dyn Warehouse, alteration: Alteration<'_>) -> Result<Self> {
        let table = alteration.table;
        let mut oids = Vec::new();
        for retyping in alteration.retypings {
            let dependent = about(&format!("with recursive {CHANGED}{DEPENDENT}"), table, &retyping.old.name);
            let found = column(warehouse, &dependent).await?;
            let obstacles = filled(&format!("{GRANTS}{OBSTACLES}"), &[("views", &found.join(", "))]);
            if !found.is_empty()
                && let Some(why) = column(warehouse, &obstacles).await?.first()
            {
                return Err(retyping.refusal(table, why));
            }
            oids.extend(found);
        }
        if oids.is_empty() {
            return Ok(Self::default());
        }
        let ask = |sql: &str| filled(sql, &[("views", &oids.join(", "))]);
        let mut views: Vec<View> = warehouse.query_own(&ask(VIEWS)).await?.into_iter().filter_map(View::new).collect();
        for row in warehouse.query_own(&ask(&format!("{GRANTS}{BELONGINGS}"))).await? {
            if let [Some(oid), Some(step), Some(statement)] = row.as_slice()
                && let Some(view) = views.iter_mut().find(|view| view.oid == *oid)
            {
                let statements = match step.parse::<u8>() {
                    Ok(0) => &mut view.detach,
                    Ok(10..) => &mut view.finish,
                    _ => &mut view.create,
                };
                statements.push(statement.clone());
            }
        }
        Self::in_order(views)
    }

    fn in_order(mut left: Vec<View>) -> Result<Self> {
        let mut ordered = Vec::new();
        while let Some(first) = left.first() {
            let is_free = |view: &View| !left.iter().any(|other| view.uses.contains(&other.oid));
            let next = left.iter().position(is_free).ok_or_else(|| {
                Error::new(
                    ErrorCode::TargetCannotChange,
                    format!("the view {} would have to be made again, and depends on itself", first.name),
                )
                .with_hint("drop the view, or change the column yourself")
            })?;
            ordered.push(left.remove(next));
        }
        Ok(Self(ordered))
    }

    pub(super) fn remove(&self) -> impl Iterator<Item = String> {
        let detach = self.0.iter().flat_map(|view| &view.detach);
        detach.chain(self.0.iter().rev().map(|view| &view.drop)).cloned()
    }

    pub(super) fn restore(&self) -> impl Iterator<Item = String> {
        let create = self.0.iter().flat_map(|view| &view.create);
        create.chain(self.0.iter().flat_map(|view| &view.finish)).map(|statement| without_marks(statement))
    }
}

/// ODBC would take the operator `?` for a parameter, so a statement that may have it goes in quotes.
pub(super) fn without_marks(statement: &str) -> String {
    if !statement.contains('?') {
        return statement.into();
    }
    let text = |text: &str| Dialect::Postgres.text(text);
    format!("DO {}", text(&format!("BEGIN EXECUTE {}; END", text(statement))))
}

impl View {
    fn new(row: Vec<Option<String>>) -> Option<Self> {
        let [oid, name, bare_name, query, kind, options, uses] =
            <[Option<String>; 7]>::try_from(row).ok()?.map(Option::unwrap_or_default);
        // A materialized view is filled once it has its owner, as whom its query runs.
        let data = if kind == "VIEW" { "" } else { " WITH NO DATA" };
        Some(Self {
            drop: format!("DROP {kind} {name}"),
            create: vec![format!("CREATE {kind} {name}{options} AS{query}{data}")],
            detach: Vec::new(),
            finish: Vec::new(),
            uses: uses.split(',').map(String::from).collect(),
            oid,
            name,
            bare_name,
            query,
        })
    }
}
