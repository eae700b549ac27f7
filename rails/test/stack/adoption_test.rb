# frozen_string_literal: true

require_relative "../support/stack_case"

# The steps of docs/rails.md.
class AdoptionTest < StackCase
  GEMFILE = <<~RUBY
    gem "blobsync"
    gem "google-cloud-storage", path: "stand_ins/google-cloud-storage"
    gem "pg"
  RUBY

  test "the gem builds, installs with Bundler and runs outside the checkout" do
    blob = stored_blob
    FileUtils.cp_r(Rails.root, root = scratch("app"))
    File.write("#{root}/Gemfile", GEMFILE)
    env = install_gem
    run!(env, "bundle", "install", "--local", chdir: root)
    script = "ActiveStorage::Blob.last.update!(filename: 'b.txt'); print Blobsync.method(:sync).source_location[0]"
    source = rails!("runner", script, root:, **env, RUBYOPT: "-rbundler/setup",
                                      initializer: "Rails.configuration.blobsync.timeout = 60")
    await_state(blob)

    assert source.start_with?(env["GEM_HOME"]), source
    assert_equal attachment("b.txt"), object(blob)["contentDisposition"]
  end

  test "an audit of the export finds the drift, and a repair does not undo a later change" do
    right, drifted, renamed = Array.new(3) { stored_blob }
    Blob.where(id: [drifted, renamed]).update_all(filename: "exported.txt")
    rails!("blobsync:export[#{path = scratch("blobs.jsonl")}]")
    assert_equal [drifted.key, renamed.key].sort, audit(path).sort

    renamed.update!(filename: "later.txt")
    await_state(renamed)
    audit(path, "--repair")
    [drifted, renamed].each { await_state(_1) }

    assert_equal [attachment("exported.txt"), attachment("later.txt")],
                 [drifted, renamed].map { object(_1)["contentDisposition"] }
    assert_empty patches(right.key)
    Blobsync::Export.to_file(path)
    assert_empty audit(path)
  end

  test "the doctor names each service that differs" do
    output, errors, status = rails("blobsync:doctor", initializer: <<~RUBY)
      #{agreeing_lists}
      storage.service_configurations = { google: { service: "GCS", bucket: "other" }, eu: { service: "GCS", bucket: "eu" } }
    RUBY

    assert_equal 1, status.exitstatus
    assert_equal <<~TEXT, output, errors
      Service google: the app uses the bucket other, but the deployment writes to blobsync-dev.
      Service eu: the deployment lacks it, and will refuse its changes.
      Service backup: the deployment has it, but the app does not sync it.
    TEXT
  end

  test "the doctor gives advice on types that differ, and succeeds" do
    output = rails!("blobsync:doctor", initializer: agreeing_lists + <<~RUBY)
      storage.content_types_allowed_inline += %w[video/mp4]
      storage.content_types_to_serve_as_binary -= %w[text/html]
      storage.binary_content_type = "application/x-download"
    RUBY

    assert_equal <<~TEXT, output
      Advice: content_types_to_serve_as_binary: only the deployment lists text/html. The stricter side wins.
      Advice: content_types_allowed_inline: only the app lists video/mp4. The stricter side wins.
      Advice: binary_content_type: the app uses application/x-download, which the deployment rewrites as application/octet-stream.
    TEXT
  end

  test "the doctor warns of a queue that would lose retries" do
    output, = rails("blobsync:doctor", initializer: agreeing_lists, QUEUE_ADAPTER: "async")

    assert_equal "Active Job's async adapter would lose the changes that could not be sent at once.\n", output
  end

  test "the doctor reports nothing when they agree" do
    assert_equal "The app and the deployment agree.\n", rails!("blobsync:doctor", initializer: agreeing_lists)
  end

  private

  # Returns the keys of this test's blobs that have findings.
  def audit(...) = super & Blob.pluck(:key)

  def install_gem
    env = { "GEM_HOME" => scratch("gems"), "GEM_PATH" => Gem.path.join(":"), "RUBYLIB" => nil }
    run!(env, "gem", "build", "--output", package = scratch("blobsync.gem"), chdir: File.expand_path("../..", __dir__))
    run!(env, "gem", "install", "--local", "--no-document", package)
    env
  end

  def agreeing_lists
    deployment = Blobsync.client.deployment
    <<~RUBY
      storage = Rails.configuration.active_storage
      storage.content_types_to_serve_as_binary = #{deployment["binary_types"]}
      storage.content_types_allowed_inline = #{deployment["inline_types"]}
    RUBY
  end

  def run!(*command, **options)
    output, status = Open3.capture2e(*command, **options)
    assert_predicate status, :success?, output
    output
  end
end
