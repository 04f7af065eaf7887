#include "duckdb/parser/expression/columnref_expression.hpp"
#include "duckdb/parser/expression/star_expression.hpp"
#include "duckdb/parser/grammar_extension.hpp"
#include "duckdb/parser/peg/transformer/peg_transformer.hpp"
#include "duckdb/parser/query_node/select_node.hpp"
#include "duckdb/parser/statement/select_statement.hpp"
#include "duckdb/parser/tableref/basetableref.hpp"
#include "duckdb/parser/tableref/emptytableref.hpp"
#include "engine/session.hpp"

namespace merganser::shell {

namespace {

arena_ptr<TransformResultValue> ToSelect(PEGTransformer &transformer, ParseResult &parsed) {
	auto select = make_uniq<SelectNode>();
	auto &items = select->select_list;
	for (ParseResult &item :
	     PEGTransformerFactory::ExtractParseResultsFromList(parsed.Cast<ListParseResult>().GetChild(0))) {
		auto &alternative = item.Cast<ListParseResult>().Child<ChoiceParseResult>(0);
		items.push_back(transformer.Transform<unique_ptr<ParsedExpression>>(alternative.GetResult()));
	}

	select->from_table = make_uniq<EmptyTableRef>();
	if (items.size() == 1 && items[0]->GetExpressionClass() == ExpressionClass::COLUMN_REF) {
		auto table = make_uniq<BaseTableRef>();
		table->SetQualifiedName(QualifiedName::FromPath(items[0]->Cast<ColumnRefExpression>().ColumnNames()));
		select->from_table = std::move(table);
		items[0] = make_uniq<StarExpression>();
	}
	auto statement = make_uniq<SelectStatement>();
	statement->node = std::move(select);
	return transformer.MakeResult<unique_ptr<SQLStatement>>(std::move(statement));
}

struct Shorthand : GrammarExtension {
	Shorthand() : GrammarExtension("shell", "A table's name, or a list of expressions, is a statement") {
	}

	vector<GrammarChange> GetChanges() const override {
		auto transform = [](PEGTransformer &transformer, ParseResult &parsed) -> arena_ptr<TransformProcess> {
			return transformer.MakeProcess<FinalizeTransformProcess>(transformer, parsed, ToSelect);
		};
		// An alias needs AS or a colon, so that `SELEC a` stays a syntax error.
		return {GrammarChange::AddRule("ShorthandItem <- ColIdExpression / ExpressionAsCollabel / Expression"),
		        GrammarChange::AddRule("Shorthand <- List(ShorthandItem)", transform, true),
		        GrammarChange::AddChoice("Statement", "Shorthand")};
	}
};

} // namespace

void EnableShorthand(Connection &connection) {
	GrammarExtension::Register(DatabaseInstance::GetDatabase(*connection.context), make_shared_ptr<Shorthand>());
	connection.Query("SET active_grammar_extensions = ['shell']")->ThrowIfError();
}

} // namespace merganser::shell
