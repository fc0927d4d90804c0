//! Schemas for what is read without serde's derive.

use utoipa::openapi::schema::{Object, ObjectBuilder, SchemaType, Type};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::{Attributes, MAX_ATTRIBUTES, MAX_TEXT_BYTES};

pub fn scalar() -> Object {
    ObjectBuilder::new()
        .schema_type(SchemaType::from_iter([Type::String, Type::Number, Type::Boolean, Type::Null]))
        .max_length(Some(MAX_TEXT_BYTES))
        .build()
}

impl ToSchema for Attributes<'_> {}

impl PartialSchema for Attributes<'_> {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new()
            .schema_type(SchemaType::from_iter([Type::Object, Type::Null]))
            .description(Some("What is known of the caller. Null and \"\" count as absent."))
            .additional_properties(Some(Schema::Object(scalar())))
            .max_properties(Some(MAX_ATTRIBUTES))
            .examples([serde_json::json!({"user_id": "alice"})])
            .into()
    }
}
