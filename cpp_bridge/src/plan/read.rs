//! From DuckDB's names to the kernels' forms.

use merganser_kernels::expression::{Class, ColumnId, Comparison, Constant, Function, Op, Origin, Scalar, Slope, Type};
use merganser_kernels::logical::{
    AggregateCall, ColumnStatistics, JoinCondition, JoinType, Kind, LogicalPlan, Operator, Scan, ScanColumn,
    ScanFeature, SortKey, StateField,
};

use super::ffi;

pub const COMPARISONS: [(&str, Comparison); 8] = [
    ("COMPARE_EQUAL", Comparison::Equal),
    ("COMPARE_NOTEQUAL", Comparison::NotEqual),
    ("COMPARE_LESSTHAN", Comparison::Less),
    ("COMPARE_LESSTHANOREQUALTO", Comparison::LessOrEqual),
    ("COMPARE_GREATERTHAN", Comparison::Greater),
    ("COMPARE_GREATERTHANOREQUALTO", Comparison::GreaterOrEqual),
    ("COMPARE_DISTINCT_FROM", Comparison::Distinct),
    ("COMPARE_NOT_DISTINCT_FROM", Comparison::NotDistinct),
];

/// C++ gives the exact value of an integer constant whose magnitude is below this.
const EXACT_INTEGERS: f64 = 1e18;

pub struct Reader<'a> {
    form: &'a ffi::PlanForm,
    types: Vec<Type>,
}

impl<'a> Reader<'a> {
    pub fn new(form: &'a ffi::PlanForm) -> Self {
        Self { form, types: form.types.iter().enumerate().map(|(number, ty)| read_type(number, ty)).collect() }
    }

    pub fn plan(&self) -> LogicalPlan {
        LogicalPlan::new(self.form.operators.iter().map(|operator| self.operator(operator)).collect())
    }

    fn operator(&self, form: &ffi::OperatorForm) -> Operator {
        let expressions = self.scalars(&form.expressions);
        let sort_key = |key: &ffi::SortKeyForm| SortKey {
            value: self.scalar(&key.value),
            descending: key.descending,
            nulls_first: key.nulls_first,
        };
        let order = form.order.iter().map(sort_key).collect();
        let kind = match (form.operation.as_str(), form.variant.as_str()) {
            ("LOGICAL_GET", _) => Kind::Scan(self.scan(&form.scan[0])),
            ("LOGICAL_PROJECTION", _) => Kind::Projection(expressions),
            ("LOGICAL_FILTER", _) => Kind::Filter(expressions),
            ("LOGICAL_CROSS_PRODUCT", _) => Kind::Join(JoinType::Inner, Vec::new()),
            ("LOGICAL_COMPARISON_JOIN" | "LOGICAL_ANY_JOIN", join) => {
                let conditions = expressions.into_iter().zip(&form.compares_sides);
                let condition = |(test, &compares_sides)| JoinCondition { test, compares_sides };
                Kind::Join(join_type(join), conditions.map(condition).collect())
            }
            ("LOGICAL_AGGREGATE_AND_GROUP_BY", variant) => Kind::Aggregate {
                groups: expressions,
                aggregates: form.aggregates.iter().map(|aggregate| self.aggregate(aggregate)).collect(),
                has_grouping_sets: variant == "SETS",
            },
            ("LOGICAL_DISTINCT", "") => Kind::Distinct(expressions),
            ("LOGICAL_DISTINCT", "ON") => Kind::DistinctOn { partitions: expressions, order },
            ("LOGICAL_WINDOW", function @ ("WINDOW_ROW_NUMBER" | "WINDOW_RANK" | "WINDOW_RANK_DENSE")) => {
                Kind::Ranking { partitions: expressions, order, counts_ties_once: function == "WINDOW_RANK_DENSE" }
            }
            ("LOGICAL_UNION", "ALL") => Kind::UnionAll,
            ("LOGICAL_CTE_REF", _) => Kind::CteReader(form.definition.first().copied()),
            ("LOGICAL_DELIM_GET", _) => Kind::CorrelatedValues,
            ("LOGICAL_EXTENSION_OPERATOR", _) if form.name == "CYCLE_JOIN" => Kind::CycleJoin,
            ("LOGICAL_EMPTY_RESULT", _) => Kind::NoRows,
            ("LOGICAL_SECURE_VIEW", _) => Kind::SecureView,
            _ => Kind::Other,
        };
        let columns = form.columns.iter().map(column).collect();
        Operator { kind, name: form.name.clone(), children: form.children.clone(), columns, rows: form.rows }
    }

    fn scan(&self, form: &ffi::ScanForm) -> Scan {
        let ffi::ScanFeatures {
            pruned_files,
            multi_column_filter,
            row_numbers,
            ordinality,
            sample,
            computed_columns,
            chosen_row_groups,
            other_input,
        } = form.features;
        let features = [
            (pruned_files, ScanFeature::PrunedFiles),
            (multi_column_filter, ScanFeature::MultiColumnFilter),
            (row_numbers, ScanFeature::RowNumbers),
            (ordinality, ScanFeature::Ordinality),
            (sample, ScanFeature::Sample),
            (computed_columns, ScanFeature::ComputedColumns),
            (chosen_row_groups, ScanFeature::ChosenRowGroups),
            (other_input, ScanFeature::OtherInput),
        ];
        let columns = form.columns.iter().enumerate().map(|(index, column)| ScanColumn {
            stored: column.is_stored.then_some(column.stored),
            ty: self.types[column.type_number],
            takes_filters: column.takes_filters,
            statistics: form.statistics.columns.get(index).filter(|form| form.is_known).map(|form| ColumnStatistics {
                nullable: form.nullable,
                distinct: (form.distinct > 0.0).then_some(form.distinct),
                range: form.has_range.then_some((form.low, form.high)),
            }),
        });
        Scan {
            function: form.function.to_lowercase(),
            source: form.source.clone(),
            features: features.into_iter().filter_map(|(is_set, feature)| is_set.then_some(feature)).collect(),
            columns: columns.collect(),
            unfiltered_rows: form.statistics.rows,
        }
    }

    pub fn aggregate(&self, form: &ffi::AggregateForm) -> AggregateCall {
        let field =
            |field: &ffi::StateFieldForm| StateField { path: field.path.clone(), ty: self.types[field.type_number] };
        AggregateCall {
            name: form.name.to_lowercase(),
            ty: self.types[form.type_number],
            arguments: self.scalars(&form.arguments),
            filter: self.scalars(&form.filter).pop(),
            has_modifiers: form.has_modifiers,
            is_built_in: form.is_built_in,
            state: (!form.state.is_empty()).then(|| form.state.iter().map(field).collect()),
        }
    }

    pub fn scalars(&self, forms: &[ffi::ScalarForm]) -> Vec<Scalar> {
        forms.iter().map(|form| self.scalar(form)).collect()
    }

    pub fn scalar(&self, form: &ffi::ScalarForm) -> Scalar {
        let (ty, arguments) = (self.types[form.type_number], self.scalars(&form.arguments));
        let op = match form.operation.as_str() {
            "BOUND_COLUMN_REF" | "BOUND_REF" => Op::Column(column(&form.column)),
            "VALUE_CONSTANT" => Op::Constant(constant(&form.constant, ty)),
            "VALUE_PARAMETER" => Op::Parameter,
            "OPERATOR_CAST" if form.label.is_empty() => Op::Cast { or_null: form.is_try_cast },
            "COMPARE_BETWEEN" => {
                let bounds = comparison(&form.comparisons[0]).zip(comparison(&form.comparisons[1]));
                bounds.map_or(Op::Other, |(lower, upper)| Op::Between([lower, upper]))
            }
            "COMPARE_IN" | "COMPARE_NOT_IN" => Op::In,
            "CONJUNCTION_AND" => Op::And,
            "CONJUNCTION_OR" => Op::Or,
            "OPERATOR_NOT" => Op::Not,
            "OPERATOR_IS_NULL" => Op::IsNull,
            "OPERATOR_IS_NOT_NULL" => Op::IsNotNull,
            "OPERATOR_COALESCE" => Op::Coalesce,
            "CASE_EXPR" => Op::Case,
            "BOUND_FUNCTION" | "OPERATOR_CAST" => call(form, ty, &arguments),
            other => comparison(other).map_or(Op::Other, Op::Compare),
        };
        let label = match form.label.is_empty() {
            true => form.operation.trim_start_matches("OPERATOR_").trim_start_matches("COMPARE_").replace("_EXPR", ""),
            false => form.label.clone(),
        };
        let origin = Origin { number: form.origin, identity: form.identity, label, volatile: form.is_volatile };
        Scalar::new(op, ty, arguments, Some(origin))
    }
}

fn read_type(number: usize, form: &ffi::TypeForm) -> Type {
    let class = match form.name.as_str() {
        // An extension's type, such as JSON, has casts of its own.
        "VARCHAR" | "BLOB" if form.has_alias => Class::Other,
        "BOOLEAN" => Class::Boolean,
        "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" | "HUGEINT" => Class::Integer,
        "UTINYINT" | "USMALLINT" | "UINTEGER" | "UBIGINT" | "UHUGEINT" => Class::Integer,
        "DECIMAL" => Class::Decimal { digits: form.digits, scale: form.scale },
        "FLOAT" | "DOUBLE" => Class::Float,
        "DATE" => Class::Date,
        "TIMESTAMP" => Class::Timestamp,
        "TIMESTAMP WITH TIME ZONE" => Class::ZonedTimestamp,
        "INTERVAL" => Class::Interval,
        "VARCHAR" => Class::String,
        "TIME" | "TIME_NS" | "TIMESTAMP_S" | "TIMESTAMP_MS" | "TIMESTAMP_NS" | "TIMESTAMPTZ_NS" => Class::Plain,
        "UUID" | "ENUM" | "BLOB" => Class::Plain,
        _ => Class::Other,
    };
    // A nested value crosses the bridge as its sort key, which has only one zero.
    let round_trips = form.is_key && !form.has_nested_floats;
    Type { class, kind: form.kind.into(), is_key: form.is_key, round_trips, origin: Some(number) }
}

fn join_type(name: &str) -> JoinType {
    match name {
        "INNER" => JoinType::Inner,
        "LEFT" => JoinType::Left,
        "SEMI" => JoinType::Semi,
        "ANTI" => JoinType::Anti,
        "RIGHT" => JoinType::Right,
        "RIGHT_SEMI" => JoinType::RightSemi,
        "RIGHT_ANTI" => JoinType::RightAnti,
        "FULL" | "OUTER" => JoinType::Full,
        "MARK" => JoinType::Mark,
        _ => JoinType::Other,
    }
}

fn column(form: &ffi::ColumnForm) -> ColumnId {
    ColumnId { table: form.table, index: form.index }
}

fn comparison(name: &str) -> Option<Comparison> {
    COMPARISONS.iter().find(|(known, _)| *known == name).map(|&(_, comparison)| comparison)
}

fn constant(form: &ffi::ConstantForm, ty: Type) -> Constant {
    match ty.class {
        _ if form.is_null => Constant::Null,
        Class::Boolean => Constant::Boolean(form.number != 0.0),
        Class::Integer if form.number.abs() < EXACT_INTEGERS => Constant::Integer(form.integer),
        Class::Integer | Class::Decimal { .. } | Class::Float | Class::Date => Constant::Number(form.number),
        Class::Interval => Constant::Interval { months: form.months, days: form.days, micros: form.integer },
        _ => Constant::Other,
    }
}

/// Functions are told by their names: a loadable extension may carry a DuckDB of its own, with other addresses.
fn call(form: &ffi::ScalarForm, ty: Type, arguments: &[Scalar]) -> Op {
    match form.label.as_str() {
        "__internal_compressed_materialization_cast" if ty.kind.bytes() < arguments[0].ty.kind.bytes() => Op::Narrow,
        "__internal_compressed_materialization_cast" => Op::Widen,
        name if name.starts_with("__internal_compress_") => Op::Narrow,
        name if name.starts_with("__internal_decompress_") => Op::Widen,
        name => {
            let slope = |slope: &i8| match slope {
                1 => Slope::Rising,
                -1 => Slope::Falling,
                _ => Slope::Unknown,
            };
            let slopes = form.slopes.iter().map(slope).collect();
            Op::Call(Function { name: name.to_lowercase(), fallible: form.declares_errors, slopes })
        }
    }
}
