# Each shell's file finds `candidates` two folders up from its own.
data = get_option('datadir')
install_data('candidates.sh', install_dir: data / 'latmap', rename: 'candidates')
install_data('latmap.bash', install_dir: data / 'bash-completion/completions', rename: 'latmap')
install_data('latmap.zsh', install_dir: data / 'zsh/site-functions', rename: '_latmap')
install_data('latmap.fish', install_dir: data / 'fish/vendor_completions.d')
