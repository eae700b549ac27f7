# frozen_string_literal: true

require_relative "../support/recorded_case"

# What the gem sends when a blob is updated or destroyed.
class ReportingTest < RecordedCase
  test "an update sends the row, with only the custom part of its metadata" do
    blob = create_blob(metadata: { width: 3, custom: { tenant: "acme", pages: 2 } })
    blob.update!(filename: "請求書 \"1\".pdf")

    assert_equal [{ "service_name" => "google", "key" => blob.key, "filename" => "請求書 \"1\".pdf",
                    "content_type" => "text/plain", "serving" => "download", "force" => true,
                    "metadata" => { "custom" => { "tenant" => "acme", "pages" => 2 } } }],
                 sent.map { _1.except("changed_at") }
    assert_match(/\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z\z/, sent("changed_at").first)
  end

  test "the app's verdict on a type matches it exactly, as Rails does, and binary comes first" do
    blob = create_blob
    with_settings(content_types_to_serve_as_binary: %w[application/pdf]) do
      ["application/pdf", "image/png", "IMAGE/PNG", "text/html", nil].each { blob.update!(content_type: _1) }
    end

    assert_equal %w[binary inline download download download], sent("serving")
  end

  # Stands in for `encrypts`, which Rails 6.1 lacks, and which also works through the attribute's type.
  class Reversed < ActiveModel::Type::String
    def deserialize(value) = value&.reverse
  end

  test "a column that is stored encoded is sent as the app reads it" do
    blob = create_blob
    blob.update_columns(filename: "fdp.troper")
    types = ActiveStorage::Blob.attribute_types
    ActiveStorage::Blob.stub(:type_for_attribute, ->(name) { name == "filename" ? Reversed.new : types[name] }) do
      Blobsync.sync(blob)
    end

    assert_equal ["report.pdf"], sent("filename")
  end

  test "only the type, the name and the metadata cause a send" do
    blob = create_blob
    blob.update!(byte_size: 2)
    blob.save!
    assert_empty sent

    [{ content_type: nil }, { filename: "b.txt" }, { analyzed: true }].each { blob.update!(_1) }
    assert_equal [[nil, "a.txt"], [nil, "b.txt"], [nil, "b.txt"]], sent("content_type", "filename")
  end

  test "Rails does not write to a synced service, now or in a job" do
    assert_empty events("service_update_metadata.active_storage") { create_blob.update!(content_type: "text/html") }
    assert_empty jobs
  end

  test "an app that calls Rails's metadata callback itself has the blob reported" do
    blob = create_blob
    writer = Rails.gem_version < Gem::Version.new("8.2.a") ? :update_service_metadata : :sync_metadata_later

    assert_empty events("service_update_metadata.active_storage") { blob.send(writer) }
    assert_equal [blob.key], sent("key")
  end

  test "a destroy sends a delete that is later than the last update" do
    blob = create_blob
    blob.update!(filename: "b.txt")
    blob.destroy!

    assert_equal({ "op" => "delete", "service_name" => "google", "key" => blob.key }, sent.last.except("changed_at"))
    assert_operator sent("changed_at").first, :<, sent("changed_at").last
  end

  test "a dropped custom key is null in that update alone" do
    blob = create_blob(metadata: { custom: { a: "1", b: "2", c: "3" } })
    blob.update!(metadata: { custom: { b: "2", c: "3" } })
    blob.metadata[:custom].delete(:b)
    blob.save!
    blob.update!(filename: "b.txt")
    blob.update!(metadata: nil)

    assert_equal [{ "a" => nil, "b" => "2", "c" => "3" }, { "b" => nil, "c" => "3" }, { "c" => "3" }, { "c" => nil }],
                 sent_custom
  end

  test "a mirror's change goes to each GCS member, and other services send nothing" do
    create_blob(service_name: "local").tap { _1.update!(filename: "b.txt") }.destroy!
    create_blob(service_name: "mirrored").tap { _1.update!(filename: "b.txt") }.destroy!

    assert_equal [["google", nil], ["backup", nil], %w[google delete], %w[backup delete]], sent("service_name", "op")
  end

  test "destroying a blob that was never saved does not cancel the work of the one that has its key" do
    Blob.new(key: create_blob.key).destroy!

    assert_empty sent
  end

  test "the app's own callbacks can change a column, reload or halt" do
    model = Class.new(Blob) do
      before_update { byte_size == 2 ? self.filename = "b.txt" : throw(:abort) }
      after_update { Blob.uncached { reload } }
    end
    blob = model.find(create_blob.id)
    blob.update!(byte_size: 2)
    Blob.transaction { assert_not blob.update(byte_size: 3, filename: "c.txt") }

    assert_equal ["b.txt"], sent("filename")
  end

  test "updating a model whose row is gone sends nothing" do
    blob = create_blob
    Blob.delete_all
    blob.update!(filename: "b.txt")

    assert_empty sent
  end
end
