// A stretch of consecutive values is a byte that says whether all are valid. If so their contents follow together, and
// if not each has a byte for its validity and then its own contents. Contents are the bytes of fixed-width values, a
// length and the bytes of each string, a length and a stretch for each list, or a stretch for each child of structs and
// arrays.
#include "host/nested_values.hpp"

#include "compat/compat.hpp"
#include "duckdb/common/vector/array_vector.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector/list_vector.hpp"
#include "duckdb/common/vector/string_vector.hpp"
#include "duckdb/common/vector/struct_vector.hpp"

namespace merganser {

namespace {

//! A value of fewer bytes than this is decoded again in less time than it takes to look it up
constexpr idx_t FEWEST_SHARED_BYTES = 128;

//! A flat vector and those below it
struct VectorTree {
	VectorTree(Vector &values, idx_t rows) : values(values), type(values.GetType().InternalType()) {
		Flatten(values, rows);
		if (type == PhysicalType::STRUCT) {
			for (idx_t field = 0; field < StructType::GetChildCount(values.GetType()); field++) {
				children.emplace_back(FieldOf(values, field), rows);
			}
		} else if (type == PhysicalType::LIST) {
			children.emplace_back(ListVector::GetChildMutable(values), ListVector::GetListSize(values));
		} else if (type == PhysicalType::ARRAY) {
			width = ArrayType::GetSize(values.GetType());
			children.emplace_back(ArrayVector::GetChildMutable(values), rows * width);
		} else {
			width = GetTypeIdSize(type);
		}
	}

	Vector &values;
	const PhysicalType type;
	//! The bytes of a plain value, or else the rows that each child has for one row of a struct or an array
	idx_t width = 1;
	vector<VectorTree> children;
};

class NestedEncoder {
public:
	string_t Encode(const VectorTree &tree, idx_t row) {
		bytes.clear();
		Contents(tree, row, 1);
		return string_t(bytes.data(), NumericCast<uint32_t>(bytes.size()));
	}

private:
	void Stretch(const VectorTree &tree, idx_t first, idx_t count) {
		const auto &validity = FlatVector::Validity(tree.values);
		const bool all_valid = validity.CheckAllValid(first + count, first);
		bytes.push_back(all_valid);
		if (all_valid) {
			return Contents(tree, first, count);
		}
		for (auto row = first; row < first + count; row++) {
			bytes.push_back(validity.RowIsValid(row));
			Contents(tree, row, validity.RowIsValid(row));
		}
	}

	void Contents(const VectorTree &tree, idx_t first, idx_t count) {
		if (count == 0) {
			return;
		}
		if (tree.type == PhysicalType::VARCHAR) {
			const auto texts = FlatVector::GetData<string_t>(tree.values);
			for (auto row = first; row < first + count; row++) {
				Length(texts[row].GetSize());
				bytes.append(texts[row].GetData(), static_cast<size_t>(texts[row].GetSize()));
			}
		} else if (tree.type == PhysicalType::LIST) {
			const auto lists = FlatVector::GetData<list_entry_t>(tree.values);
			for (auto row = first; row < first + count; row++) {
				Length(lists[row].length);
				if (lists[row].length > 0) {
					Stretch(tree.children[0], lists[row].offset, lists[row].length);
				}
			}
		} else if (tree.type == PhysicalType::STRUCT || tree.type == PhysicalType::ARRAY) {
			for (const auto &child : tree.children) {
				Stretch(child, first * tree.width, count * tree.width);
			}
		} else {
			const auto data = const_char_ptr_cast(FlatVector::GetData(tree.values));
			bytes.append(data + first * tree.width, static_cast<size_t>(count * tree.width));
		}
	}

	void Length(idx_t length) {
		const auto narrow = NumericCast<uint32_t>(length);
		bytes.append(const_char_ptr_cast(&narrow), sizeof(narrow));
	}

	string bytes;
};

class NestedDecoder {
public:
	explicit NestedDecoder(const string_t &blob) : next(blob.GetData()) {
	}

	void Contents(const VectorTree &tree, idx_t first, idx_t count) {
		if (tree.type == PhysicalType::VARCHAR) {
			for (auto row = first; row < first + count; row++) {
				const auto length = Length();
				FlatVector::GetDataMutable<string_t>(tree.values)[row] = string_t(Take(length), length);
			}
		} else if (tree.type == PhysicalType::LIST) {
			for (auto row = first; row < first + count; row++) {
				const list_entry_t list(ListVector::GetListSize(tree.values), Length());
				FlatVector::GetDataMutable<list_entry_t>(tree.values)[row] = list;
				if (list.length > 0) {
					ListVector::Reserve(tree.values, list.offset + list.length);
					ListVector::SetListSize(tree.values, list.offset + list.length);
					Stretch(tree.children[0], list.offset, list.length);
				}
			}
		} else if (tree.type == PhysicalType::STRUCT || tree.type == PhysicalType::ARRAY) {
			for (const auto &child : tree.children) {
				Stretch(child, first * tree.width, count * tree.width);
			}
		} else {
			const auto bytes = static_cast<size_t>(count * tree.width);
			memcpy(FlatVector::GetDataMutable(tree.values) + first * tree.width, Take(bytes), bytes);
		}
	}

private:
	void Stretch(const VectorTree &tree, idx_t first, idx_t count) {
		if (*Take(1)) {
			return Contents(tree, first, count);
		}
		for (auto row = first; row < first + count; row++) {
			*Take(1) ? Contents(tree, row, 1) : FlatVector::SetNull(tree.values, row, true);
		}
	}

	uint32_t Length() {
		return Load<uint32_t>(const_data_ptr_cast(Take(sizeof(uint32_t))));
	}

	const char *Take(size_t bytes) {
		return std::exchange(next, next + bytes);
	}

	const char *next;
};

} // namespace

void EncodeNested(Vector &values, idx_t rows, Vector &blobs) {
	const VectorTree tree(values, rows);
	const auto results = FlatVector::GetDataMutable<string_t>(blobs);
	NestedEncoder encoder;
	for (idx_t row = 0; row < rows; row++) {
		if (FlatVector::IsNull(values, row)) {
			FlatVector::SetNull(blobs, row, true);
		} else {
			results[row] = StringVector::AddStringOrBlob(blobs, encoder.Encode(tree, row));
		}
	}
	FlatVector::SetSize(blobs, rows);
}

void DecodeNested(const string_t *blobs, const ValidityMask &validity, idx_t rows, Vector &result) {
	// For each distinct value a row that has it, and for each row the number of its value
	vector<idx_t> distinct;
	SelectionVector numbers(MaxValue<idx_t>(rows, 1));
	unordered_map<const char *, idx_t> shared;
	for (idx_t row = 0; row < rows; row++) {
		const auto is_long = validity.RowIsValid(row) && blobs[row].GetSize() >= FEWEST_SHARED_BYTES;
		const auto number =
		    is_long ? shared.try_emplace(blobs[row].GetData(), distinct.size()).first->second : distinct.size();
		numbers.set_index(row, number);
		if (number == distinct.size()) {
			distinct.push_back(row);
		}
	}
	const auto dictionary = distinct.size() < rows ? make_uniq<Vector>(result.GetType(), distinct.size()) : nullptr;
	const VectorTree tree(dictionary ? *dictionary : result, 0);
	for (idx_t number = 0; number < distinct.size(); number++) {
		if (validity.RowIsValid(distinct[number])) {
			NestedDecoder(blobs[distinct[number]]).Contents(tree, number, 1);
		} else {
			FlatVector::SetNull(tree.values, number, true);
		}
	}
	FlatVector::SetSize(tree.values, distinct.size());
	if (dictionary) {
		result.Slice(*dictionary, numbers, rows);
	}
}

} // namespace merganser
