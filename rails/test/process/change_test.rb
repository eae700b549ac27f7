# frozen_string_literal: true

require_relative "../support/recorded_case"

# The encoding of changes, and their size limits.
class ChangeTest < RecordedCase
  ALPHABET = ["a", "é", "😀", "\"", "\\", "\n", "\u0001", "\u2028", " ", "<"].freeze

  test "any custom survives the trip, with null for exactly the keys that were dropped" do
    random = Random.new(1)
    text = -> { Array.new(random.rand(1..2)) { ALPHABET.sample(random:) }.join }
    blob = create_blob
    expected = Array.new(60) { Array.new(random.rand(5)) { [text.call, [text.call, 3, [true]].sample(random:)] }.to_h }
    expected.each_with_index { |custom, step| blob.update!(metadata: { step:, custom: }) }

    assert_equal [{}, *expected].each_cons(2).map { |old, new| old.transform_values { nil }.merge(new) }, sent_custom
  end

  test "a full request of the largest changes fits the API's limit" do
    wide = "\u0001" * 5000
    custom = { a: "x" * (Blobsync::Change::MAX_CUSTOM_BYTES - 8) }
    row = Blobsync::Rows::Row.new("google", wide.first(1024), "#{wide}.pdf", wide, { custom: }.to_json, "")
    change = Blobsync::Change.puts_for(row).first

    assert_equal custom.as_json, change.dig(:metadata, :custom)
    assert change[:filename].end_with?(".pdf")
    assert_operator Blobsync::Change.encode([change] * Blobsync::Delivery::CHANGES_PER_REQUEST).bytesize, :<,
                    4.megabytes
  end

  test "metadata at the parser's nesting limit is sent" do
    deep = 97.times.inject([]) { |inner, _| [inner] }
    create_blob.update!(metadata: { custom: { deep: } })

    assert_equal [{ "deep" => deep }], sent_custom
  end
end
