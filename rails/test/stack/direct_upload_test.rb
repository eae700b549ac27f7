# frozen_string_literal: true

require_relative "../support/stack_case"

# What a direct upload's object gets, and in how many writes.
class DirectUploadTest < StackCase
  test "a direct upload that is attached and analyzed at once causes one PATCH and no 409" do
    blob = direct_upload(HTML, "cat.png", "image/png")
    sends = events("send.blobsync") do
      browser.post "/documents", params: { signed_id: blob.signed_id }
      run_due_jobs
    end
    await_state(blob)

    assert_predicate blob.reload, :analyzed?
    assert_equal 2, sends.size
    assert_equal [200], patches(blob.key).pluck("status")
    assert_equal ["application/octet-stream", attachment("cat.png")],
                 object(blob).values_at("contentType", "contentDisposition")
  end

  test "a direct upload to a watched bucket causes one PATCH, although its notification comes first" do
    blob = begin_direct_upload(PNG, "cat.png", "image/png")
    put_bytes_with_notification
    eventually("the worker to look at the upload") { status(blob)["next_attempt_at"] }
    assert_nil object(blob)["contentType"]

    browser.post "/documents", params: { signed_id: blob.signed_id }
    run_due_jobs(within: 1.day)
    await_state(blob)

    assert_equal [200], patches(blob.key).pluck("status")
    assert_equal "image/png", object(blob)["contentType"]
    assert_match(/\Ainline/, object(blob)["contentDisposition"])
  end

  test "an abandoned direct upload leaves no record" do
    blob = begin_direct_upload(HTML, "a.html", "text/html")
    run_due_jobs(within: 1.day)

    assert_empty jobs
    assert_equal "not_found", status(blob).dig("error", "code")
  end

  test "a stranger's invalid custom metadata neither fails an unattached upload nor leaves it a page" do
    blob = direct_upload(HTML, "a.html", "text/html")
    blob.update_columns(metadata: { custom: { padding: "x" * 9000 } })
    run_due_jobs(within: 1.day)
    await_state(blob)

    assert_equal "application/octet-stream", object(blob)["contentType"]
  end

  test "a direct upload's report that arrives late does not undo the attachment that followed it" do
    blob = direct_upload(HTML, "cat.png", "image/png")
    configure(url: unreachable_url)
    run_next_job
    configure
    Document.create!(file: blob)
    await_state(blob)
    results = events("send.blobsync") { run_due_jobs(within: 1.day) }.flat_map { _1[:results] }
    await_state(blob)

    assert_equal [true], results.pluck("stale")
    assert_equal "application/octet-stream", object(blob)["contentType"]
  end
end
