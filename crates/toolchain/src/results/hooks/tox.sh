# shellcheck shell=sh
# tox gives its commands only the variables that it is told to.
if [ -f tox.ini ] || [ -f setup.cfg ] && ! [ -f tox.toml ]; then
  shepherd_section=testenv
elif [ -f tox.toml ]; then
  shepherd_section=env_run_base
else
  shepherd_section=tool.tox.env_run_base
fi
for shepherd_name in PYTHONPATH 'SHEPHERD_*'; do
  TOX_OVERRIDE=${TOX_OVERRIDE:+$TOX_OVERRIDE;}$shepherd_section.pass_env+=$shepherd_name
done
export TOX_OVERRIDE
