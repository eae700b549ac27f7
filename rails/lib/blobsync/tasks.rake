# frozen_string_literal: true

namespace :blobsync do
  desc "Write every synced blob as JSON Lines for `blobsync audit`, to the given file or to standard output"
  task :export, [:path] => :environment do |_task, arguments|
    count = arguments[:path] ? Blobsync::Export.to_file(arguments[:path]) : Blobsync::Export.to_stdout
    warn "Exported #{count} #{"blob".pluralize(count)}. To compare the export with GCS, pass it to `blobsync audit`."
  rescue Blobsync::Error => e
    abort "blobsync: #{e.message}"
  rescue SystemCallError => e
    abort "blobsync: could not write the export: #{e.message}. Check the path and the free space, then export again."
  end

  desc "Check that this app and the blobsync deployment are set up to work together"
  task doctor: :environment do
    abort "blobsync: BLOBSYNC_URL is not set. Set it to the CloudFormation stack's Url output." unless Blobsync.client

    doctor = Blobsync::Doctor.new(Blobsync.client)
    findings = { "" => (faults = doctor.faults), "Advice: " => doctor.advice }
    puts "The app and the deployment agree." if findings.values.all?(&:empty?)
    findings.each { |prefix, group| group.each { |finding| finding.show(prefix) } }
    exit 1 if faults.any?
  rescue Blobsync::Error => e
    abort "blobsync: #{e.message}"
  end
end
